package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
)

// offers tells whether the worker has a runtime, in the version given or else in any.
func (w *worker) offers(name, digest string) bool {
	own, offered := w.runtimes[name]
	return offered && (digest == "" || digest == own)
}

// runs tells whether the worker has the runtimes that a job needs.
func (w *worker) runs(need store.Need) bool {
	return w.offers(need.Runtime, need.Digest) && (need.Checker == "" || w.offers(need.Checker, need.CheckerDigest))
}

// pin binds a batch to the worker's versions of the runtimes that a job is the first to use. The
// jobs that are read after this step's commit come with their pins, so only those in hand are told.
func (r *round) pin(l *line, job *store.QueuedJob, w *worker) {
	if job.Batch == uuid.Nil {
		return
	}
	if job.Digest == "" {
		r.pinRuntime(l, job.Batch, job.Runtime, w)
	}
	if job.Checker != "" && job.CheckerDigest == "" {
		r.pinRuntime(l, job.Batch, job.Checker, w)
	}
}

func (r *round) pinRuntime(l *line, batch uuid.UUID, name string, w *worker) {
	digest := w.runtimes[name]
	if digest == "" {
		return
	}
	r.step.Pins = append(r.step.Pins, store.BatchVersion{Batch: batch, Version: store.Version{Name: name, Digest: digest}})
	for _, k := range l.classes {
		for _, job := range k.jobs {
			if job.Batch == batch && job.Runtime == name {
				job.Digest, k.sifted = digest, false
			}
			if job.Batch == batch && job.Checker == name {
				job.CheckerDigest, k.sifted = digest, false
			}
		}
	}
}

// lackingRuntime says why none of the workers has a job's runtimes, unless one has.
func lackingRuntime(workers []*worker, need store.Need) string {
	if slices.ContainsFunc(workers, func(w *worker) bool { return w.runs(need) }) {
		return ""
	}
	offered := map[string]string{}
	for _, w := range workers {
		maps.Copy(offered, w.runtimes)
	}
	for _, v := range []store.Version{{Name: need.Runtime, Digest: need.Digest}, {Name: need.Checker, Digest: need.CheckerDigest}} {
		switch _, named := offered[v.Name]; {
		case v.Name == "":
		case !named:
			return fmt.Sprintf("no worker has %s, only [%s]: install it on a worker's machine and restart that worker",
				v.Name, strings.Join(slices.Sorted(maps.Keys(offered)), ", "))
		case !slices.ContainsFunc(workers, func(w *worker) bool { return w.offers(v.Name, v.Digest) }):
			return fmt.Sprintf("the job's batch or checkpoint began on %s %s, which no worker offers any more: to go on with today's version, "+
				"send the job again, in a new batch or with checkpoint.from", v.Name, v.Digest)
		}
	}
	return fmt.Sprintf("no one worker has both %s and the checker's %s: write the checker in another language, or add a worker with both", need.Runtime, need.Checker)
}
