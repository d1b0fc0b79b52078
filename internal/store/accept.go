package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A Submission is a checked job, on its way to being stored. Its text holds no NUL.
type Submission struct {
	ID       uuid.UUID
	By       Actor
	Position audit.Position
	Language string
	Labels   map[string]string
	EndUser  string
	// RequestID may be empty. RequestHash tells the job from others sent under the same id.
	RequestID   string
	RequestHash []byte

	// Refusal says why a job will not run. The Spec of one that is invalid holds little but its code.
	Spec        *fleetv1.Spec
	Refusal     string
	MaxAttempts int32
	// ApproveBy is set for a job that is to wait for an approver, and has findings that say why.
	ApproveBy time.Time
	// Aliases is set for a call in a session whose code was analysed.
	Aliases *Aliases
	// Seed is what the job's checkpoint starts from: a snapshot, an execution, or uuid.Nil.
	Seed uuid.UUID
	// Blobs are those that Spec names and that came with the job.
	Blobs []*PackedBlob

	// Stored is set by the store: false if the request id or the position was taken.
	Stored  bool
	salt    audit.Salt
	encoded struct {
		labels       string
		limits, spec []byte
	}
}

// Accept queues jobs in one transaction, but for those whose request id is taken. If they do not
// all fit their tenant's quota, the error is a QuotaError.
func (s *Store) Accept(ctx context.Context, jobs []*Submission) error {
	// Two gateways that insert the same request ids in opposite orders would deadlock.
	jobs = slices.SortedStableFunc(slices.Values(jobs), func(a, b *Submission) int {
		return cmp.Or(cmp.Compare(a.RequestID, b.RequestID), cmp.Compare(a.By.Principal, b.By.Principal),
			cmp.Compare(a.By.Tenant, b.By.Tenant))
	})
	if err := s.accepting(ctx, jobs, func(t *tx) error { return t.accept(ctx, jobs) }); err != nil {
		if _, worded := errors.AsType[*FolderError](err); worded {
			return err
		}
		return fmt.Errorf("accepting jobs: %w", err)
	}
	return nil
}

// Original finds the execution that took a submission's request id. If that was another job, the
// error is ErrExists, and if there is none it is ErrNotFound.
func (s *Store) Original(ctx context.Context, job *Submission) (uuid.UUID, error) {
	var id uuid.UUID
	var hash []byte
	err := s.pool.QueryRow(ctx,
		`SELECT id, request_hash FROM executions WHERE tenant = $1 AND principal = $2 AND request_id = $3`,
		job.By.Tenant, job.By.Principal, job.RequestID).Scan(&id, &hash)
	if err != nil {
		return uuid.Nil, fmt.Errorf("looking up a request id: %w", noRows(err, ErrNotFound))
	}
	if !bytes.Equal(hash, job.RequestHash) {
		return id, ErrExists
	}
	return id, nil
}

const insertExecutionsSQL = `
	INSERT INTO executions (id, create_time, batch_id, batch_index, tenant, principal, language, end_user,
	                        address, request_id, request_hash, labels, salt, limits, spec, runtime, session_id, policy, flagged)
	SELECT unnest($1::uuid[]), unnest($2::timestamptz[]), unnest($3::uuid[]), unnest($4::integer[]),
	       unnest($5::text[]), unnest($6::text[]), unnest($7::text[]), unnest($8::text[]),
	       unnest($9::text[]), nullif(unnest($10::text[]), ''), unnest($11::bytea[]),
	       nullif(unnest($12::text[]), '')::jsonb, unnest($13::bytea[]), unnest($14::bytea[]), unnest($15::bytea[]),
	       unnest($16::text[]), unnest($17::uuid[]), unnest($18::integer[]), unnest($19::boolean[])
	ON CONFLICT DO NOTHING
	RETURNING id`

// accept leaves it to the unique indexes to tell repeats, and goes on with what they let in.
func (t *tx) accept(ctx context.Context, jobs []*Submission) error {
	n := len(jobs)
	if n == 0 {
		return nil
	}
	if err := t.claimFolders(ctx, jobs); err != nil {
		return err
	}
	byID := make(map[uuid.UUID]*Submission, n)
	for _, job := range jobs {
		job.Stored, job.salt, byID[job.ID] = false, audit.NewSalt(), job
		t.expectEntries(job.By.Tenant)
	}
	var id uuid.UUID
	t.queue(insertExecutionsSQL,
		column(jobs, func(j *Submission) uuid.UUID { return j.ID }),
		column(jobs, func(j *Submission) time.Time { return CreateTime(j.ID) }),
		column(jobs, func(j *Submission) uuid.UUID { return j.Position.Batch }),
		column(jobs, func(j *Submission) int32 { return j.Position.Index }),
		column(jobs, func(j *Submission) string { return j.By.Tenant }),
		column(jobs, func(j *Submission) string { return j.By.Principal }),
		column(jobs, func(j *Submission) string { return j.Language }),
		column(jobs, func(j *Submission) string { return j.EndUser }),
		column(jobs, func(j *Submission) string { return j.By.Address }),
		column(jobs, func(j *Submission) string { return j.RequestID }),
		column(jobs, func(j *Submission) []byte { return j.RequestHash }),
		column(jobs, func(j *Submission) string { return j.encoded.labels }),
		column(jobs, func(j *Submission) []byte { return j.salt[:] }),
		column(jobs, func(j *Submission) []byte { return j.encoded.limits }),
		column(jobs, func(j *Submission) []byte { return j.encoded.spec }),
		column(jobs, func(j *Submission) string { return j.Spec.GetRuntime() }),
		column(jobs, (*Submission).Session),
		column(jobs, func(j *Submission) int32 { return j.Spec.GetPolicyVersion() }),
		column(jobs, func(j *Submission) bool { return len(j.Spec.GetFindings()) > 0 }),
	).Query(func(rows pgx.Rows) error {
		stored := make([]*Submission, 0, n)
		_, err := pgx.ForEachRow(rows, []any{&id}, func() error {
			stored = append(stored, byID[id])
			return nil
		})
		t.admit(stored)
		return err
	})
	t.bindAliases(jobs)
	// Blobs are slow to write, so they get a round trip of their own before any hot row is taken.
	if slices.ContainsFunc(jobs, (*Submission).HasBlobs) {
		return t.flush(ctx)
	}
	return nil
}

func (j *Submission) encode() (err error) {
	if len(j.Labels) > 0 {
		labels, err := json.Marshal(j.Labels)
		if err != nil {
			return err
		}
		j.encoded.labels = string(labels)
	}
	if j.encoded.limits, err = marshal(j.Spec.GetLimits()); err != nil {
		return err
	}
	j.encoded.spec, err = marshal(j.Spec)
	return err
}

// addTo counts all of the job but its blobs, which may be stored already.
func (j *Submission) addTo(u *usage) {
	u.stored += int64(len(j.encoded.labels) + len(j.encoded.spec))
	if j.Refusal == "" {
		u.queued++
	}
}

const enqueueSQL = `
	INSERT INTO queue (id, batch_id, tenant, max_attempts, class, runtime, cpus, memory_mb, disk_mb, labels, checker, spec_mac, lane)
	SELECT *, (batch_id IS NOT NULL)::integer
	FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::integer[], $5::bigint[], $6::text[], $7::integer[], $8::integer[],
	            $9::integer[], $10::text[], $11::text[], $12::bytea[]) AS job (id, batch_id)`

// admit gives each new execution its entry, and either a place in the queue or its refusal.
func (t *tx) admit(stored []*Submission) {
	queued := make([]*Submission, 0, len(stored))
	for _, job := range stored {
		job.Stored = true
		job.addTo(t.use(job.By.Tenant))
		if job.Refusal == "" {
			t.append(job.By.Tenant, job.ID, acceptedEvent(job))
			queued = append(queued, job)
			continue
		}
		t.append(job.By.Tenant, job.ID, refusedEvent(job))
		outcome := fleetv1.Unrun(sandqv1.State_REJECTED, job.Refusal)
		t.record(&Ending{ID: job.ID, Tenant: job.By.Tenant, Batch: job.Position.Batch, Outcome: outcome}, job.salt)
	}
	t.writeBlobs(stored)
	if len(queued) == 0 {
		return
	}
	needs := column(queued, (*Submission).Need)
	t.queue(enqueueSQL,
		column(queued, func(j *Submission) uuid.UUID { return j.ID }),
		column(queued, func(j *Submission) uuid.UUID { return j.Position.Batch }),
		column(queued, func(j *Submission) string { return j.By.Tenant }),
		column(queued, func(j *Submission) int32 { return j.MaxAttempts }),
		column(needs, func(n Need) int64 { return int64(n.Class()) }),
		column(needs, func(n Need) string { return n.Runtime }),
		column(needs, func(n Need) int32 { return n.CPUs }),
		column(needs, func(n Need) int32 { return n.MemoryMB }),
		column(needs, func(n Need) int32 { return n.DiskMB }),
		column(needs, func(n Need) string { return n.Labels }),
		column(needs, func(n Need) string { return n.Checker }),
		column(queued, func(j *Submission) []byte { return specMAC(t.macKey, j.ID, j.encoded.spec) }))
	t.joinSessions(queued)
	t.withhold(queued)
}
