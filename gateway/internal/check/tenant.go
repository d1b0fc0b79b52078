package check

import (
	"cmp"
	"math"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const maxWeight = 10_000

// Far above what anyone meets by accident, yet a runaway caller is stopped in the end.
var defaultQuota = &sandqv1.Quota{Weight: 1, RunningJobs: 1_000_000, QueuedJobs: 10_000_000, RequestsPerSecond: 100_000, StoredBytes: 1 << 40}

// Tenant gives a tenant the parts of a ceiling and a quota that are set. The rest stay as they are,
// or take their defaults if it has none yet.
func Tenant(tenant *sandqv1.Tenant, ceiling *sandqv1.Limits, quota *sandqv1.Quota) (fault error) {
	tenant.Ceiling, fault = Ceiling(ceiling, tenant.GetCeiling())
	number := func(name string, asked, current, most int64) int64 {
		if asked < 0 || asked > most {
			fault = cmp.Or(fault, Faultf("quota."+name, "is %d; give 1 to %d, or leave it out", asked, most))
		}
		return cmp.Or(asked, current)
	}
	current := cmp.Or(tenant.GetQuota(), defaultQuota)
	count := func(name string, field func(*sandqv1.Quota) int32, most int64) int32 {
		return int32(number(name, int64(field(quota)), int64(field(current)), most))
	}
	tenant.Quota = &sandqv1.Quota{
		Weight:            count("weight", (*sandqv1.Quota).GetWeight, maxWeight),
		RunningJobs:       count("running_jobs", (*sandqv1.Quota).GetRunningJobs, math.MaxInt32),
		QueuedJobs:        count("queued_jobs", (*sandqv1.Quota).GetQueuedJobs, math.MaxInt32),
		RequestsPerSecond: count("requests_per_second", (*sandqv1.Quota).GetRequestsPerSecond, math.MaxInt32),
		StoredBytes:       number("stored_bytes", quota.GetStoredBytes(), current.GetStoredBytes(), math.MaxInt64),
	}
	return fault
}
