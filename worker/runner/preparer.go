package runner

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// preparingTenant is no tenant's name, so no job has been in the cells where steps run.
const preparingTenant = "\x00"

var stepLimits = &sandqv1.Limits{WallSeconds: 1800, CpuSeconds: 1800, MemoryMb: 1536, Cpus: 1, Processes: 256, DiskMb: 1024, OutputMb: 1}

// A preparer runs runtimes' steps in the background, each when a job first has a use for it. A job
// decides only when that is: a step sees nothing of it.
type preparer struct {
	sandbox *sandbox.Sandbox
	logger  *slog.Logger
	// haste is how many CPUs a step has that jobs wait for.
	haste   int32
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// background is held by a step that no job waits for, since its memory is in no job's share.
	background sync.Mutex
	// mu guards the setting off of steps.
	mu sync.Mutex
}

func newPreparer(box *sandbox.Sandbox, cpus int, logger *slog.Logger) *preparer {
	p := &preparer{sandbox: box, logger: logger, haste: int32(min(cpus, 2))}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

type step struct {
	runtimes.Step
	// done is nil until the step is set off, and is closed when it has succeeded or failed.
	done chan struct{}
}

// request sets off the steps that would help to compile code. Of those that have yet to end, it
// gives the ones to wait for, and the others.
func (p *preparer) request(rt *runtime, code []byte) (needed, helpful []*step) {
	for _, s := range rt.steps {
		if rt.shelf.Has(s.Name) || !s.When.Matches(code) {
			continue
		}
		p.setOff(rt, s, slices.Concat(needed, helpful))
		select {
		case <-s.done:
			continue
		default:
		}
		if s.Wait {
			needed = append(needed, s)
		} else {
			helpful = append(helpful, s)
		}
	}
	return needed, helpful
}

func (p *preparer) setOff(rt *runtime, s *step, earlier []*step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.done != nil {
		return
	}
	s.done = make(chan struct{})
	p.running.Go(func() {
		defer close(s.done)
		if awaitSteps(p.ctx, earlier) != nil {
			return
		}
		limits := proto.CloneOf(stepLimits)
		if s.Wait {
			limits.Cpus = p.haste
		} else {
			p.background.Lock()
			defer p.background.Unlock()
		}
		began, log := time.Now(), p.logger.With("runtime", rt.Name, "step", s.Name)
		err := rt.shelf.Stock(p.ctx, s.Name, func(keep func(*sandbox.Folder) error) error {
			job := rt.toolJob(preparingTenant, s.Run, nil, limits)
			job.Collect = keep
			_, err := runTool(p.ctx, p.sandbox, job, limits)
			return err
		})
		if err == nil {
			log.Info("prepared a runtime", "took", time.Since(began).Round(time.Millisecond))
		} else if p.ctx.Err() == nil {
			log.Warn("a runtime could not be prepared; its jobs compile slower", "error", err)
		}
	})
}

func awaitSteps(ctx context.Context, steps []*step) error {
	for _, s := range steps {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.done:
		}
	}
	return nil
}

func (p *preparer) close() {
	p.stop()
	p.running.Wait()
}
