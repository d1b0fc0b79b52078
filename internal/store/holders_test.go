//go:build linux

package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/keyring"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var keeper = Actor{Tenant: "acme", Principal: "admin"}

type contentRig struct {
	*Store
	t *testing.T
}

func newContentRig(t *testing.T) contentRig {
	t.Helper()
	ctx, url := t.Context(), postgrestest.Database(t)
	require.NoError(t, Migrate(ctx, url))
	s, err := Open(ctx, url, keyring.New())
	require.NoError(t, err)
	t.Cleanup(s.Close)
	_, err = s.CreateOperator(ctx, &sandqv1.Tenant{Name: keeper.Tenant, Quota: &sandqv1.Quota{QueuedJobs: 1 << 20, StoredBytes: 1 << 30}})
	require.NoError(t, err)
	return contentRig{s, t}
}

func (r contentRig) number(sql string) (n int) {
	require.NoError(r.t, r.pool.QueryRow(r.t.Context(), sql).Scan(&n))
	return n
}

func (r contentRig) collectAll() {
	for {
		progress, err := r.Collect(r.t.Context())
		if require.NoError(r.t, err); !progress {
			return
		}
	}
}

func (r contentRig) requireNothingLeft() {
	r.collectAll()
	for _, table := range []string{"chunks", "blobs", "holders", "drafts", "released"} {
		require.Zero(r.t, r.number("SELECT count(*) FROM "+table), table)
	}
	require.Zero(r.t, r.number("SELECT stored - (SELECT coalesce(sum(octet_length(summary)), 0) FROM results) FROM audit_logs"))
}

// own gives data a new holder in one of the ways that there are, and returns what takes it away.
func (r contentRig) own(way int, data []byte) (drop func() error, err error) {
	ctx, blob := r.t.Context(), PackBlob(data)
	job := &Submission{ID: NewID(), By: keeper, Spec: &fleetv1.Spec{}}
	switch way {
	case 0:
		id, _, err := r.AddUpload(ctx, keeper.Own(), bytes.NewReader(data))
		return func() error { _, err := r.DeleteUpload(ctx, keeper, keeper.Own(), id); return err }, err
	case 1:
		job.Spec.Stdin, job.Blobs = blob.Content, []*PackedBlob{blob}
	case 2:
		job.Spec.Files = []*fleetv1.File{{Content: blob.Content}}
	}
	if err = r.Accept(ctx, []*Submission{job}); err == nil && way == 3 {
		_, err = r.AddBlob(ctx, keeper.Tenant, job.ID, bytes.NewReader(data))
	}
	return func() error {
		_, cancelErr := r.Cancel(ctx, keeper, keeper.Own(), job.ID)
		_, err := r.Erase(ctx, keeper, Erasure{Executions: []uuid.UUID{job.ID}})
		return errors.Join(cancelErr, err)
	}, err
}

// So few contents are in play that each is being collected much of the time that it is being held.
func TestHeldContentIsNeverLost(t *testing.T) {
	t.Parallel()
	r := newContentRig(t)
	var owners, collectors errgroup.Group
	var done atomic.Bool
	for range 2 {
		collectors.Go(func() (err error) {
			for err == nil && !done.Load() {
				_, err = r.Collect(t.Context())
			}
			return err
		})
	}
	for seed := range uint64(4) {
		owners.Go(func() error {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 40 {
				way, data := random.IntN(4), []byte{byte(random.IntN(3))}
				drop, err := r.own(way, data)
				if way == 2 && errors.Is(err, ErrContentGone) {
					continue
				}
				var read bytes.Buffer
				if err == nil {
					err = errors.Join(r.ReadContent(t.Context(), keeper.Tenant, PackBlob(data).Content, &read), drop())
				}
				if err != nil || !bytes.Equal(data, read.Bytes()) {
					return fmt.Errorf("held %x in way %d, and read %x: %w", data, way, read.Bytes(), err)
				}
			}
			return nil
		})
	}
	err := owners.Wait()
	done.Store(true)
	require.NoError(t, errors.Join(err, collectors.Wait()))
	r.requireNothingLeft()
}

func TestContentAboutToBeHeldIsNeitherCollectedNorForgotten(t *testing.T) {
	t.Parallel()
	r, ctx, data := newContentRig(t), t.Context(), []byte("data")
	for _, outcome := range []error{errors.New("rolled back"), nil} {
		drop, err := r.own(0, data)
		require.NoError(t, err)
		require.NoError(t, drop())
		owner := NewID()
		require.Equal(t, outcome, r.transact(ctx, func(tx *tx) error {
			tx.holdBlobs(keeper.Tenant, owner, PackBlob(data).Content)
			require.NoError(t, tx.flush(ctx))
			r.collectAll()
			return outcome
		}))
		r.collectAll()
		require.Equal(t, outcome == nil, r.ReadContent(ctx, keeper.Tenant, PackBlob(data).Content, io.Discard) == nil)
		require.NoError(t, r.transact(ctx, func(tx *tx) error { tx.release(owner); return nil }))
		r.requireNothingLeft()
	}
}

func TestAChunkOfTwoBlobsOutlastsTheFirst(t *testing.T) {
	t.Parallel()
	r, start := newContentRig(t), make([]byte, fleetv1.ChunkSize)
	first, second := slices.Concat(start, []byte{1}), slices.Concat(start, []byte{2})
	dropFirst, err := r.own(1, first)
	require.NoError(t, err)
	dropSecond, err := r.own(3, second)
	require.NoError(t, errors.Join(err, dropFirst()))
	require.Equal(t, 2, r.number("SELECT count(*) FROM chunks"))
	require.NoError(t, errors.Join(r.ReadContent(t.Context(), keeper.Tenant, PackBlob(second).Content, io.Discard), dropSecond()))
	r.requireNothingLeft()
}

func TestAWriteThatNeverEndsLeavesNothing(t *testing.T) {
	t.Parallel()
	r, ctx := newContentRig(t), t.Context()
	_, _, err := r.AddUpload(ctx, keeper.Own(), io.MultiReader(bytes.NewReader(make([]byte, fleetv1.ChunkSize)), iotest.ErrReader(io.ErrClosedPipe)))
	require.ErrorIs(t, err, io.ErrClosedPipe)
	r.requireNothingLeft()

	_, err = r.AddBlob(ctx, keeper.Tenant, NewID(), bytes.NewReader([]byte("of an execution that is gone")))
	require.ErrorIs(t, err, ErrContentGone)
	r.requireNothingLeft()

	// As a gateway that was killed would leave it.
	draft := r.NewDraft(keeper.Tenant, false)
	require.NoError(t, draft.WriteChunks(ctx, [][]byte{{1}, {2}, {1}}))
	r.collectAll()
	require.Equal(t, 2, r.number("SELECT count(*) FROM chunks"))
	r.number("UPDATE drafts SET touch_time = now() - interval '61 minutes' RETURNING 0")
	r.requireNothingLeft()
	require.ErrorIs(t, draft.WriteChunks(ctx, [][]byte{{3}}), errDraftExpired)
}
