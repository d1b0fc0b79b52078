//go:build linux && chaos

package chaos

import (
	"flag"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var outage = flag.Duration("outage", 25*time.Second, "how long each outage lasts; a silent worker gets 20s")

var smallest = shape{gateways: 1, schedulers: 1, workers: 1, natsNodes: 1}

// A part is something that a running job does not depend on.
type part interface {
	start()
	stop(syscall.Signal) int
}

var parts = map[string]func(*fleet) part{
	"NATS":      func(f *fleet) part { return f.nats[0] },
	"Postgres":  func(f *fleet) part { return f.postgres },
	"gateway":   func(f *fleet) part { return f.gateways[0] },
	"scheduler": func(f *fleet) part { return f.schedulers[0] },
}

// background runs calls that the test outlasts, even if it fails first.
func (f *fleet) background() *sync.WaitGroup {
	var calls sync.WaitGroup
	f.t.Cleanup(calls.Wait)
	return &calls
}

func (f *fleet) requireUntouched(k *task) {
	require.Equal(f.t, "SUCCEEDED", k.Answers[0].State)
	require.EqualValues(f.t, 1, k.Answers[0].Attempt)
}

func TestARunningJobIsUntouchedByAnOutageOrARestart(t *testing.T) {
	t.Parallel()
	for name, choose := range parts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, smallest)
			p, callers := choose(f), f.background()
			// One ends as the outage begins, with output that has to wait. The other outlasts it.
			early, late := f.hold(1, true), f.hold(1, false)
			callers.Go(func() { f.run(early) })
			callers.Go(func() { f.run(late) })

			p.stop(syscall.SIGKILL)
			f.release(early, 1)
			time.Sleep(*outage)
			p.start()
			f.run(early)

			p.stop(syscall.SIGTERM)
			p.start()
			f.run(f.newTask(1))
			f.release(late, 1)
			callers.Wait()

			f.requireUntouched(early)
			f.requireUntouched(late)
			f.requireSound()
			t.Logf("%s was away for %v, and then restarted: no job was touched", name, *outage)
		})
	}
}
