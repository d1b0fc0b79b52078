package store

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// An Ending is an execution's result, on its way to being recorded.
type Ending struct {
	ID uuid.UUID
	// Tenant, Batch, Attempt and Worker are what the execution's queue row is believed to say. If
	// it says otherwise, or is gone, the ending is not recorded. Batch is uuid.Nil outside a batch,
	// and Worker is empty for a job that waits.
	Tenant  string
	Batch   uuid.UUID
	Attempt int32
	Worker  string
	Outcome *fleetv1.Outcome

	// Recorded and FinishTime are set by the store, and hold if the transaction commits.
	Recorded   bool
	FinishTime time.Time
}

// placeSQL is the place of a queue row's id in the sorted array $1, from 1, by binary search. Of equal
// ids it is the last. A join with unnest would be planned as a loop over every pair.
const placeSQL = `width_bucket(q.id, $1::uuid[])`

const dequeueSQL = `
	DELETE FROM queue q
	WHERE id = ANY($1::uuid[]) AND tenant || '' = ($2::text[])[` + placeSQL + `]
		AND batch_id IS NOT DISTINCT FROM ($3::uuid[])[` + placeSQL + `]
		AND attempt = ($4::integer[])[` + placeSQL + `] AND worker = ($5::text[])[` + placeSQL + `]
	RETURNING ` + placeSQL + ` - 1, (SELECT salt FROM executions e WHERE e.id = q.id)`

// end records the endings that match their queue rows. Deleting that row is what makes a result
// the only one. The callbacks of statements queued after this call can read Ending.Recorded.
func (t *tx) end(endings []*Ending) {
	if len(endings) == 0 {
		return
	}
	// Of two endings for one job, that of the later attempt counts, and then that of a worker.
	endings = slices.SortedFunc(slices.Values(endings), func(a, b *Ending) int {
		return cmp.Or(bytes.Compare(a.ID[:], b.ID[:]), cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.Worker, b.Worker))
	})
	for _, e := range endings {
		e.Recorded = false
		t.expectEnding(e)
	}
	var i int
	var salt []byte
	t.queue(dequeueSQL,
		column(endings, func(e *Ending) uuid.UUID { return e.ID }),
		column(endings, func(e *Ending) string { return e.Tenant }),
		column(endings, func(e *Ending) uuid.UUID { return e.Batch }),
		column(endings, func(e *Ending) int32 { return e.Attempt }),
		column(endings, func(e *Ending) string { return e.Worker }),
	).Query(eachRow([]any{&i, &salt}, func() error {
		if len(salt) != len(audit.Salt{}) {
			return fmt.Errorf("execution %s is queued but has no salt", endings[i].ID)
		}
		if used := t.use(endings[i].Tenant); endings[i].Worker == "" {
			used.queued--
		} else {
			used.running--
		}
		t.record(endings[i], audit.Salt(salt))
		return nil
	}))
}

func (t *tx) expectEnding(e *Ending) {
	t.expectEntries(e.Tenant)
	if e.Batch != uuid.Nil {
		want(t.batches, e.Batch)
	}
}

// record gives a result to an execution that has no queue row, or no longer.
func (t *tx) record(e *Ending, salt audit.Salt) {
	t.expectEnding(e)
	e.Recorded = true
	t.endings = append(t.endings, e)
	t.append(e.Tenant, e.ID, finishedEvent(e, salt))
}

// A tally counts a batch's endings.
type tally struct {
	finished int32
	states   map[string]int32
}

func (t *tx) lockBatches() {
	ids := unlocked(t.batches)
	if len(ids) == 0 {
		return
	}
	var id uuid.UUID
	var row tally
	t.queue(`SELECT id, finished, states FROM batches WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE`, ids).
		Query(eachRow([]any{&id, &row.finished, &row.states}, func() error {
			t.batches[id], row = new(row), tally{}
			return nil
		}))
}

const insertResultsSQL = `
	INSERT INTO results (id, finish_time, batch_id, completion, attempt, state, worker, summary, output)
	SELECT unnest($1::uuid[]), unnest($2::timestamptz[]), unnest($3::uuid[]), unnest($4::integer[]),
	       unnest($5::integer[]), unnest($6::smallint[]), unnest($7::text[]), unnest($8::bytea[]), unnest($9::bytea[])`

func (t *tx) writeResults() error {
	n := len(t.endings)
	if n == 0 {
		return nil
	}
	completions, summaries, outputs := make([]int32, n), make([][]byte, n), make([][]byte, n)
	for i, e := range t.endings {
		var err error
		if summaries[i], outputs[i], err = splitOutcome(e.Outcome); err != nil {
			return fmt.Errorf("encoding the result of %s: %w", e.ID, err)
		}
		t.use(e.Tenant).stored += int64(len(summaries[i]) + len(outputs[i]))
		e.FinishTime = t.logs[e.Tenant].now
		if batch := t.batches[e.Batch]; batch != nil {
			completions[i] = batch.finished
			batch.finished++
			batch.states[e.Outcome.GetState().String()]++
		}
	}
	t.queue(insertResultsSQL,
		column(t.endings, func(e *Ending) uuid.UUID { return e.ID }),
		column(t.endings, func(e *Ending) time.Time { return e.FinishTime }),
		column(t.endings, func(e *Ending) uuid.UUID { return e.Batch }),
		completions,
		column(t.endings, func(e *Ending) int32 { return e.Attempt }),
		column(t.endings, func(e *Ending) int16 { return int16(e.Outcome.GetState()) }),
		column(t.endings, func(e *Ending) string { return e.Worker }),
		summaries, outputs)
	for id, batch := range t.batches {
		if batch != nil {
			t.queue(`UPDATE batches SET finished = $2, states = $3 WHERE id = $1`, id, batch.finished, batch.states)
		}
	}
	return nil
}

// splitOutcome relies on protobuf reading two messages end to end as one.
func splitOutcome(outcome *fleetv1.Outcome) (summary, output []byte, err error) {
	rest, written := outcome.Split()
	if output, err = marshal(written); err != nil {
		return nil, nil, err
	}
	summary, err = marshal(rest)
	return summary, output, err
}

// marshal never returns nil, which Postgres would take for NULL.
func marshal(message proto.Message) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend([]byte{}, message)
}
