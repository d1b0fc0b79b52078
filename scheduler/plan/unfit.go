package plan

import (
	"fmt"
	"slices"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// sift rejects the jobs of a class that no worker suits, unless such a worker may yet come.
func (r *round) sift(k *class) {
	if k.sifted || k.Class == store.CallClass {
		return
	}
	k.sifted, k.unsuited = true, 0
	k.jobs = slices.DeleteFunc(k.jobs, func(job *store.QueuedJob) bool {
		suits := func(w *worker) bool { return w.suits(job.Need) }
		if slices.ContainsFunc(r.usable, suits) {
			return false
		}
		if r.mustered < r.patience.Muster || slices.ContainsFunc(r.roster, func(w *worker) bool { return r.expects(w) && suits(w) }) {
			k.unsuited++
			return false
		}
		r.endWaiting(*job, fleetv1.Unrun(sandqv1.State_REJECTED, r.whyUnfit(job.Need)))
		return true
	})
}

func (p *Plan) expects(w *worker) bool { return w.absence < p.patience.Return }

func (p *Plan) staffed() bool { return slices.ContainsFunc(p.roster, (*worker).usable) }

// reconsider is for when the answer to "which workers suit this job" may have changed.
func (p *Plan) reconsider() {
	for _, l := range p.lines {
		for _, k := range l.classes {
			k.sifted = false
		}
	}
}

func (r *round) whyUnfit(need store.Need) string {
	labelled := slices.DeleteFunc(slices.Clone(r.usable), func(w *worker) bool { return !w.Offer.HasLabels(need.Labels) })
	switch {
	case len(labelled) == 0:
		return fmt.Sprintf("worker_labels asks for %s, but no worker has that: ask for less, or start a worker with --worker-labels %[1]s", need.Labels)
	case need.Labels != "":
		return "of the workers labelled " + need.Labels + ", " + whatLacks(labelled, need)
	}
	return whatLacks(labelled, need)
}

func whatLacks(workers []*worker, need store.Need) string {
	if why := lackingRuntime(workers, need); why != "" {
		return why
	}
	var cpus, memoryMB, diskMB int32
	for _, w := range workers {
		if w.runs(need) {
			cpus = max(cpus, w.Offer.GetCpus())
			if need.CPUs <= w.Offer.GetCpus() {
				memoryMB = max(memoryMB, w.Offer.GetMemoryMb())
				if need.MemoryMB <= w.Offer.GetMemoryMb() {
					diskMB = max(diskMB, w.Offer.GetDiskMb())
				}
			}
		}
	}
	switch {
	case need.CPUs > cpus:
		return fmt.Sprintf("limits.cpus is %d, but no worker with %s has more than %d: ask for fewer, or add a larger worker",
			need.CPUs, need.Runtime, cpus)
	case need.MemoryMB > memoryMB:
		return fmt.Sprintf("limits.memory_mb is %d with the job's input, but no worker that could run the job has more than %d: ask for less, or add a larger worker",
			need.MemoryMB, memoryMB)
	case diskMB == 0:
		return fmt.Sprintf("limits.disk_mb and the job's folders need %d MiB on disk, but no worker that could run the job offers disk: "+
			"ask for less, or run a worker as root, with loop devices and mke2fs (see --worker-disk-dir and --worker-disk-mb)", need.DiskMB)
	}
	return fmt.Sprintf("limits.disk_mb needs %d MiB on disk, with the job's input and a copy of what it saves, but no worker that could run the job offers more than %d: "+
		"ask for less, or give a worker more with --worker-disk-dir and --worker-disk-mb", need.DiskMB, diskMB)
}
