package store

import (
	"context"
	"crypto/hmac"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
)

// specMAC ties a queued job to the spec that was accepted and audited. Without it, whoever controls
// the database could have other code run, and put the first back afterwards. No entry starts as
// its input does.
func specMAC(key []byte, id uuid.UUID, spec []byte) []byte {
	return audit.MAC(key, slices.Concat([]byte("spec "), id[:], spec))[:16]
}

// vouchedSpec gives a spec that is as it was accepted, or else an empty one, which a worker rejects.
func vouchedSpec(key []byte, id uuid.UUID, spec, mac []byte) []byte {
	if !hmac.Equal(mac, specMAC(key, id, spec)) {
		return []byte{}
	}
	return spec
}

// Specs reads the marshalled specs of executions, to send their assignments again.
func (l *Lease) Specs(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID][]byte, error) {
	specs := make(map[uuid.UUID][]byte, len(ids))
	var id uuid.UUID
	var spec, mac []byte
	rows, _ := l.store.pool.Query(ctx, `SELECT id, (SELECT spec FROM executions e WHERE e.id = q.id), spec_mac FROM queue q WHERE id = ANY($1)`, ids)
	err := eachRow([]any{&id, &spec, &mac}, func() error {
		specs[id] = vouchedSpec(l.store.keys.AuditMAC, id, spec, mac)
		return nil
	})(rows)
	if err != nil {
		return nil, fmt.Errorf("reading specs: %w", err)
	}
	return specs, nil
}
