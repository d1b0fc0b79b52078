package store

import (
	"cmp"
	"hash/crc32"
	"math/bits"

	"github.com/google/uuid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A Need is what a job asks of a worker.
type Need struct {
	// Checker is the runtime of the job's checker, if it has one.
	Runtime, Checker string
	// Digest and CheckerDigest are the versions of those that it is pinned to, if it is.
	Digest, CheckerDigest  string
	CPUs, MemoryMB, DiskMB int32
	// Labels are as in a Spec.
	Labels string
	// Session is the one that the job is a call in, or with Hosts is itself.
	Session uuid.UUID
	Hosts   bool
}

// IsCall tells whether only the worker that holds Session will do.
func (n Need) IsCall() bool { return n.Session != uuid.Nil && !n.Hosts }

// Slots is how many processors the job holds. A session's are held by its calls.
func (n Need) Slots() int32 {
	if n.Hosts {
		return 0
	}
	return n.CPUs
}

// Notice is what the scheduler is told of an interactive job with this need, once it may be placed.
func (n Need) Notice(id uuid.UUID, maxAttempts int32) *fleetv1.SubmittedJob {
	notice := &fleetv1.SubmittedJob{
		ExecutionId: id[:], Runtime: n.Runtime, CheckerRuntime: n.Checker,
		Cpus: n.CPUs, MemoryMb: n.MemoryMB, DiskMb: n.DiskMB, WorkerLabels: n.Labels, MaxAttempts: maxAttempts,
	}
	if n.Session != uuid.Nil {
		notice.SessionId = n.Session[:]
	}
	return notice
}

// Need is for a job that was not refused.
func (j *Submission) Need() Need {
	return Need{
		Runtime: cmp.Or(j.Spec.GetRuntime(), j.Language), Checker: j.Spec.GetGrading().GetChecker().GetRuntime(),
		CPUs: j.Spec.GetLimits().GetCpus(), MemoryMB: j.Spec.NeedMemoryMB(), DiskMB: j.Spec.NeedDiskMB(),
		Labels: j.Spec.GetWorkerLabels(), Session: j.Session(), Hosts: j.Spec.GetHosting() != nil,
	}
}

// Session is the one that the job is, or is a call in, or else uuid.Nil.
func (j *Submission) Session() (id uuid.UUID) {
	if j.Spec.GetHosting() != nil {
		return j.ID
	}
	copy(id[:], j.Spec.GetSessionId())
	return id
}

// A Class is needs that much the same workers meet: one runtime and checker, count of processors and set of
// labels, with memory and disk each within a factor of two. Each class of a line is read apart, so
// jobs that wait for scarce workers hide no others. Placement never rests on it.
type Class int64

// CallClass is that of every call in a session. Calls are read by their sessions, and a search for
// the fronts of classes starts above it.
const CallClass Class = -1

// MaxClasses is how many of a line's classes the scheduler knows at once: the lowest.
const MaxClasses = 128

// Class numbers needs without labels lowest, and among equal labels the large before the small, so
// that neither invented labels nor small jobs keep others out of sight. Labels get only 12 bits, so
// that a batch with a different one on each job is not as many classes.
func (n Need) Class() Class {
	if n.IsCall() {
		return CallClass
	}
	var class uint64
	if n.Labels != "" {
		class = 1 + uint64(crc32.ChecksumIEEE([]byte(n.Labels))%(1<<12-1))
	}
	class = class<<12 | uint64(max(0, 1<<12-1-n.CPUs))
	class = class<<6 | uint64(bits.LeadingZeros32(uint32(n.MemoryMB)))
	class = class<<6 | uint64(bits.LeadingZeros32(uint32(n.DiskMB)))
	class <<= 1
	if n.Hosts {
		class++
	}
	return Class(class<<24 | uint64(crc32.ChecksumIEEE([]byte(n.Runtime+n.Checker))>>8))
}

// BatchFronts tells the scheduler where to read a batch's new jobs from. They are in order of id.
func BatchFronts(jobs []*Submission) (fronts []*fleetv1.Front) {
	seen := map[Class]bool{}
	for _, job := range jobs {
		if job.Refusal != "" {
			continue
		}
		if class := job.Need().Class(); !seen[class] {
			seen[class] = true
			fronts = append(fronts, &fleetv1.Front{Class: int64(class), FirstId: job.ID[:]})
		}
	}
	return fronts
}
