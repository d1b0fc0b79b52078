package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
)

// RecordRefusal stores a job that was refused outright, as a REJECTED execution. It is not held to
// the quota, which may be why it was refused: the caller has to bound these.
func (s *Store) RecordRefusal(ctx context.Context, job *Submission) error {
	err := job.encode()
	if err == nil {
		err = s.transact(ctx, func(t *tx) error { return t.accept(ctx, []*Submission{job}) })
	}
	if err != nil {
		return fmt.Errorf("recording a refused job: %w", err)
	}
	return nil
}

// A Rebuff is what calls that were turned away have in common.
type Rebuff struct {
	// Unauthenticated tells a key that is no good from a call that a good key may not make.
	Unauthenticated bool
	Principal       string
	Key             uuid.UUID
	Method, Reason  string
}

// Rebuffs sums up calls that were turned away alike.
type Rebuffs struct {
	Rebuff
	Count         int64
	First, Last   time.Time
	Addresses     []string
	MoreAddresses bool
}

// RecordRebuffs gives each sum an entry in a tenant's log, or with no tenant in the operator's.
func (s *Store) RecordRebuffs(ctx context.Context, tenant string, sums []Rebuffs) error {
	if tenant == "" {
		if err := s.pool.QueryRow(ctx, `SELECT name FROM tenants WHERE operator`).Scan(&tenant); err != nil {
			return fmt.Errorf("finding the operator's tenant: %w", err)
		}
	}
	err := s.transact(ctx, func(t *tx) error {
		for _, sum := range sums {
			summary := audit.Summary{
				By:            audit.Actor{Principal: sum.Principal, Key: sum.Key},
				Method:        sum.Method,
				Reason:        sum.Reason,
				Count:         sum.Count,
				First:         sum.First.UTC().Truncate(time.Microsecond),
				Last:          sum.Last.UTC().Truncate(time.Microsecond),
				Addresses:     t.conceal(tenant, "addresses", strings.Join(sum.Addresses, " ")),
				MoreAddresses: sum.MoreAddresses,
			}
			if sum.Unauthenticated {
				t.append(tenant, uuid.Nil, audit.AuthFailed(summary))
			} else {
				t.append(tenant, uuid.Nil, audit.CallsRefused(summary))
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("recording calls that were turned away: %w", err)
	}
	return nil
}
