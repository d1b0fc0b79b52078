package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Why a scheduler does not lead.
var (
	ErrLeaseHeld = errors.New("another scheduler holds the lease")
	ErrDeposed   = errors.New("another scheduler has taken the lease")
)

// A Lease is one scheduler's term as the active one. Safety rests on its epoch, which every
// transaction checks; its expiry only decides when another may take over.
type Lease struct {
	Epoch    int64
	store    *Store
	duration time.Duration
}

// AcquireLease starts a new epoch, if the lease has expired or is already holder's. It waits for
// any transaction of the old epoch to end, so what is read next includes all that epoch will ever
// commit. That is also how a scheduler learns the outcome of a commit it lost sight of.
func (s *Store) AcquireLease(ctx context.Context, holder string, duration time.Duration) (*Lease, error) {
	// A stalled leader can be seen to block this call only while it waits.
	stop := s.keepEvicting(ctx)
	defer stop()
	lease := &Lease{store: s, duration: duration}
	err := s.pool.QueryRow(ctx, `
		UPDATE lease SET epoch = epoch + 1, holder = $1, expire_time = clock_timestamp() + $2
		WHERE holder = $1 OR expire_time < clock_timestamp()
		RETURNING epoch`, holder, duration).Scan(&lease.Epoch)
	if err != nil {
		return nil, fmt.Errorf("acquiring the lease: %w", noRows(err, ErrLeaseHeld))
	}
	return lease, nil
}

// Release lets another scheduler take over at once.
func (l *Lease) Release(ctx context.Context) error {
	if _, err := l.store.pool.Exec(ctx, `UPDATE lease SET expire_time = '-infinity' WHERE epoch = $1`, l.Epoch); err != nil {
		return fmt.Errorf("releasing the lease: %w", err)
	}
	return nil
}

func (l *Lease) renew(batch *pgx.Batch) {
	batch.Queue(`UPDATE lease SET expire_time = clock_timestamp() + $2 WHERE epoch = $1`, l.Epoch, l.duration).Exec(stillHeld)
}

// fence fails the transaction unless this is the current epoch, and keeps it so until the end.
func (l *Lease) fence(t *tx) {
	t.queue(`SELECT FROM lease WHERE epoch = $1 FOR KEY SHARE`, l.Epoch).Exec(stillHeld)
}

func stillHeld(tag pgconn.CommandTag) error {
	if tag.RowsAffected() == 0 {
		return ErrDeposed
	}
	return nil
}
