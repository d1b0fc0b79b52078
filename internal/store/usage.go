package store

import (
	"context"
	"errors"
	"fmt"
)

// The ceilings that the store enforces, named as in sandq.v1.Quota.
const (
	QueuedJobs  = "queued_jobs"
	StoredBytes = "stored_bytes"
)

// A QuotaError says that a tenant has no room for what a call would add. Nothing was stored.
type QuotaError struct {
	// Name is QueuedJobs or StoredBytes.
	Name                  string
	Ceiling, Used, Wanted int64
	tenant                string
}

func (e *QuotaError) Error() string {
	return fmt.Sprintf("quota.%s: your tenant has %d of the %d allowed, and this needs %d more", e.Name, e.Used, e.Ceiling, e.Wanted)
}

// usage is what a tenant uses, or what a transaction adds to that.
type usage struct{ running, queued, stored int64 }

// start moves jobs from the queue to workers, or back if n is negative.
func (u *usage) start(n int64) { u.queued, u.running = u.queued-n, u.running+n }

// An allowance is a tenant's usage, with the ceilings on it.
type allowance struct {
	usage
	maxQueued, maxStored int64
}

const allowanceColumns = ` running, queued, stored, max_queued, max_stored `

func (a *allowance) targets() []any {
	return []any{&a.running, &a.queued, &a.stored, &a.maxQueued, &a.maxStored}
}

// admit lets in whatever adds nothing, also when the ceiling has been lowered below the usage.
func (a *allowance) admit(tenant string, more usage) error {
	switch {
	case more.stored > 0 && more.stored > a.maxStored-a.stored:
		return &QuotaError{Name: StoredBytes, Ceiling: a.maxStored, Used: a.stored, Wanted: more.stored, tenant: tenant}
	case more.queued > 0 && more.queued > a.maxQueued-a.queued:
		return &QuotaError{Name: QueuedJobs, Ceiling: a.maxQueued, Used: a.queued, Wanted: more.queued, tenant: tenant}
	}
	return nil
}

// use returns what the transaction adds to a tenant's usage, for the caller to change.
func (t *tx) use(tenant string) *usage {
	if t.added[tenant] == nil {
		t.expectEntries(tenant)
		t.added[tenant] = &usage{}
	}
	return t.added[tenant]
}

// addUsage is for when the logs' heads are locked, which is what makes the ceilings exact.
func (t *tx) addUsage() error {
	for tenant, more := range t.added {
		head := t.logs[tenant]
		if t.withinQuota {
			if err := head.admit(tenant, *more); err != nil {
				return err
			}
		}
		head.running += more.running
		head.queued += more.queued
		head.stored += more.stored
	}
	return nil
}

// accepting is transact for new jobs, which have to fit their tenant's quota.
//
// A transaction learns that they do not only once it has inserted them, and leaves dead rows. So
// after a refusal the tenant's next jobs are first compared with its usage, until some are let in.
// That refuses a repeat too, which it cannot tell from a new job.
func (s *Store) accepting(ctx context.Context, jobs []*Submission, build func(*tx) error) error {
	for _, job := range jobs {
		if err := job.encode(); err != nil {
			return fmt.Errorf("encoding execution %s: %w", job.ID, err)
		}
	}
	if len(jobs) > 0 {
		if err := s.recheck(ctx, jobs[0].By.Tenant, jobs); err != nil {
			return err
		}
	}
	err := s.transact(ctx, func(t *tx) error {
		t.withinQuota = true
		return build(t)
	})
	if err != nil {
		for _, job := range jobs {
			job.Stored = false
		}
	}
	if refusal, ok := errors.AsType[*QuotaError](err); ok {
		s.refused.Store(refusal.tenant, nil)
	}
	return err
}

func (s *Store) recheck(ctx context.Context, tenant string, jobs []*Submission) error {
	if _, refused := s.refused.Load(tenant); !refused {
		return nil
	}
	var a allowance
	if err := s.pool.QueryRow(ctx, `SELECT`+allowanceColumns+`FROM audit_logs WHERE tenant = $1`, tenant).Scan(a.targets()...); err != nil {
		return err
	}
	var more usage
	for _, job := range jobs {
		if job.By.Tenant == tenant {
			job.addTo(&more)
		}
	}
	if err := a.admit(tenant, more); err != nil {
		return err
	}
	s.refused.Delete(tenant)
	return nil
}
