package check

import (
	"cmp"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const day = 24 * 60 * 60

var (
	defaultLimits  = &sandqv1.Limits{WallSeconds: 30, MemoryMb: 1024, Cpus: 1, Processes: 256, DiskMb: 256, OutputMb: 16}
	defaultCeiling = &sandqv1.Limits{
		WallSeconds: 7 * day, MemoryMb: 256 << 10, Cpus: 64, Processes: 32768, DiskMb: 256 << 10, OutputMb: sandqv1.MaxOutputMB,
	}
	// Within these nothing overflows, be it a time.Duration or the kernel's count of processes.
	highestCeiling = &sandqv1.Limits{
		WallSeconds: 365 * day, CpuSeconds: 9e9, MemoryMb: 64 << 20, Cpus: 4096, Processes: 1 << 20, DiskMb: 64 << 20,
		OutputMb: sandqv1.MaxOutputMB,
	}
)

// Limits fills in a job's limits, and holds them to its tenant's ceiling.
func Limits(asked, ceiling *sandqv1.Limits) (*sandqv1.Limits, error) {
	return resolve("limits.", asked, defaultLimits, ceiling, true)
}

// partLimits fills in the limits of a part of a job: its compiler, its checker or a case. They run
// on the job's processors.
func partLimits(prefix string, asked, usual, job, ceiling *sandqv1.Limits) (*sandqv1.Limits, error) {
	if asked.GetCpus() != 0 && asked.GetCpus() != job.GetCpus() {
		return nil, Faultf(prefix+"cpus", "is always the job's; set limits.cpus instead")
	}
	own := &sandqv1.Limits{Cpus: job.GetCpus()}
	proto.Merge(own, asked)
	return resolve(prefix, own, usual, ceiling, true)
}

// Ceiling fills in a tenant's ceiling from the one that it has, which is nil for a new tenant.
func Ceiling(asked, current *sandqv1.Limits) (*sandqv1.Limits, error) {
	// A ceiling on processor time that only follows the other two goes on following them.
	if asked.GetCpuSeconds() == 0 && current.GetCpuSeconds() != current.GetWallSeconds()*float64(current.GetCpus()) {
		kept := &sandqv1.Limits{CpuSeconds: current.GetCpuSeconds()}
		proto.Merge(kept, asked)
		asked = kept
	}
	return resolve("ceiling.", asked, cmp.Or(current, defaultCeiling), highestCeiling, false)
}

func resolve(prefix string, asked, usual, most *sandqv1.Limits, tenants bool) (*sandqv1.Limits, error) {
	bound := "what sandq supports"
	if tenants {
		bound = "your tenant's ceiling"
	}
	var fault error
	number := func(name string, asked, usual, most float64) float64 {
		// Written so that NaN fails it.
		if inRange := asked >= 0 && asked <= most; !inRange {
			fault = cmp.Or(fault, error(&FieldError{
				Field:       prefix + name,
				Problem:     fmt.Sprintf("is %s; give a number up to %s, which is %s, or 0 for the default", decimal(asked), decimal(most), bound),
				PastCeiling: tenants && asked > most,
			}))
			return 0
		}
		return cmp.Or(asked, min(usual, most))
	}
	count := func(name string, field func(*sandqv1.Limits) int32) int32 {
		return int32(number(name, float64(field(asked)), float64(field(usual)), float64(field(most))))
	}
	l := &sandqv1.Limits{
		WallSeconds: number("wall_seconds", asked.GetWallSeconds(), usual.GetWallSeconds(), most.GetWallSeconds()),
		MemoryMb:    count("memory_mb", (*sandqv1.Limits).GetMemoryMb),
		Cpus:        count("cpus", (*sandqv1.Limits).GetCpus),
		Processes:   count("processes", (*sandqv1.Limits).GetProcesses),
		DiskMb:      count("disk_mb", (*sandqv1.Limits).GetDiskMb),
		OutputMb:    count("output_mb", (*sandqv1.Limits).GetOutputMb),
	}
	l.CpuSeconds = number("cpu_seconds", asked.GetCpuSeconds(), l.GetWallSeconds()*float64(l.GetCpus()), most.GetCpuSeconds())
	if fault != nil {
		return nil, fault
	}
	return l, nil
}

func decimal(n float64) string {
	return strconv.FormatFloat(n, 'g', 12, 64)
}
