package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// joinSessions marks the new queue rows that are sessions or calls, and gives each call its turn.
// Other jobs cost no statement.
func (t *tx) joinSessions(queued []*Submission) {
	for _, job := range queued {
		if session := job.Session(); session != uuid.Nil {
			t.queue(`UPDATE queue SET session_id = $2, turn = CASE WHEN id <> $2 THEN nextval('turns') END WHERE id = $1`, job.ID, session)
		}
	}
}

// waitingCall is the condition of the index of calls.
const waitingCall = ` turn IS NOT NULL AND worker = '' `

// A FirstCall is the one whose turn it is among those that wait in a session, held or not.
type FirstCall struct {
	Session, ID uuid.UUID
	Tenant      string
}

// This hops from each session to the next, so neither idle sessions nor long lines of calls cost it anything.
const firstCallsSQL = `
	WITH RECURSIVE first (session, id, tenant) AS (
		SELECT '00000000-0000-0000-0000-000000000000'::uuid, NULL::uuid, '' COLLATE "C"
		UNION ALL
		SELECT next.* FROM first f, LATERAL (
			SELECT session_id, id, tenant FROM queue WHERE` + waitingCall + `AND session_id > f.session ORDER BY session_id, turn LIMIT 1
		) next
	)
	SELECT session, id, tenant, quota FROM first JOIN tenants ON name = tenant`

// Turns are the first of the calls that wait in a session.
type Turns struct {
	Session uuid.UUID
	// Limit is how many to read.
	Limit int
	// Calls and Ended are set by the store. A call that is held for approval is in neither lane.
	Calls []QueuedJob
	// Ended is nil unless the session has.
	Ended *fleetv1.Outcome
}

// ReadTurns fills turns in, in one round trip.
func (l *Lease) ReadTurns(ctx context.Context, turns []Turns) error {
	batch := readingFronts()
	for i, t := range turns {
		batch.Queue(selectQueuedSQL+`WHERE`+waitingCall+`AND session_id = $1 AND NOT cancel ORDER BY turn LIMIT $2`, t.Session, t.Limit).
			Query(collectQueued(&turns[i].Calls))
	}
	var i int
	var summary []byte
	batch.Queue(`
		SELECT n - 1, (SELECT summary FROM results WHERE id = session) FROM unnest($1::uuid[]) WITH ORDINALITY AS s (session, n)
		WHERE (SELECT id FROM queue WHERE id = session) IS NULL`, column(turns, func(t Turns) uuid.UUID { return t.Session }),
	).Query(eachRow([]any{&i, &summary}, func() error {
		// One damaged result must not stop the scheduler. Its calls are then not told why.
		turns[i].Ended = &fleetv1.Outcome{}
		if proto.Unmarshal(summary, turns[i].Ended) != nil {
			turns[i].Ended.Reset()
		}
		return nil
	}))
	if err := l.store.pool.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("reading the calls of sessions: %w", err)
	}
	return nil
}

// inTurn is for assignSQL. The scheduler goes by notices, which may be lost or out of order.
const inTurn = `
	session_id = ($6::uuid[])[` + placeSQL + `] AND (turn IS NULL OR turn = (
		SELECT turn FROM queue WHERE` + waitingCall + `AND session_id = q.session_id AND NOT cancel ORDER BY turn LIMIT 1
	))`
