package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// ErrAttemptOver refuses the worker of an attempt that has ended or been given up.
var ErrAttemptOver = errors.New("the attempt is over")

// An Attempt is one that a worker held when it was read. What is stored for it checks again.
type Attempt struct {
	Execution uuid.UUID
	Number    int32
	Tenant    string
	Spec      *fleetv1.Spec
}

const currentAttempt = ` FROM queue WHERE id = $1 AND attempt = $2 AND worker <> '' `

// CurrentAttempt reads what an attempt runs, if a worker holds it. Otherwise it is ErrAttemptOver.
func (s *Store) CurrentAttempt(ctx context.Context, id uuid.UUID, number int32) (*Attempt, error) {
	a := &Attempt{Execution: id, Number: number, Spec: &fleetv1.Spec{}}
	var spec []byte
	err := s.pool.QueryRow(ctx, `SELECT tenant, (SELECT spec FROM executions WHERE id = $1)`+currentAttempt, id, number).Scan(&a.Tenant, &spec)
	if err == nil {
		err = proto.Unmarshal(spec, a.Spec)
	}
	if err != nil {
		return nil, fmt.Errorf("attempt %d of %s: %w", number, id, noRows(err, ErrAttemptOver))
	}
	return a, nil
}

// during fails the transaction unless the attempt is current, and keeps it so until the commit.
// It also makes an attempt's writes take turns.
func (t *tx) during(a *Attempt) {
	t.queue(`SELECT`+currentAttempt+`FOR NO KEY UPDATE`, a.Execution, a.Number).
		QueryRow(func(row pgx.Row) error { return noRows(row.Scan(), ErrAttemptOver) })
}

// Holder tells which worker has an execution: uuid.Nil if it waits or has ended.
func (s *Store) Holder(ctx context.Context, id uuid.UUID) (worker uuid.UUID, ended bool, err error) {
	err = s.pool.QueryRow(ctx, `SELECT worker_id FROM queue WHERE id = $1`, id).Scan(&worker)
	if errors.Is(err, pgx.ErrNoRows) {
		return uuid.Nil, true, nil
	} else if err != nil {
		return uuid.Nil, false, fmt.Errorf("looking for the worker of %s: %w", id, err)
	}
	return worker, false, nil
}

// forgetAttempts deletes what the attempts of ended executions left: their output, their connections,
// their checkpoints and what they started from. A volume that one of them wrote is its tenant's, and stays.
// It needs its callbacks, so it is queued no later than the round trip that takes the hot rows.
func (t *tx) forgetAttempts(tenant string, ids []uuid.UUID) {
	t.dropOutput(tenant, `execution_id = ANY($1)`, ids)
	t.forgetConnections(tenant, ids)
	t.dropSnapshots(`execution_id = ANY($1) AND volume = ''`, ids)
	t.queue(`DELETE FROM pins WHERE execution_id = ANY($1) RETURNING id`, ids).Query(t.releaseRows)
	t.queue(`DELETE FROM saves WHERE execution_id = ANY($1)`, ids)
}
