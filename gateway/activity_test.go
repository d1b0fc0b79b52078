//go:build linux

package gateway

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestActivityCountsEachEndingOnceWhetherSummedUpOrNot(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ran := func(state sandqv1.State, took time.Duration) {
		r.finish(r.submit(python("1")), &fleetv1.Outcome{State: state, WallTime: durationpb.New(took)})
	}
	const cancelled = 700
	for round := range int64(2) {
		ran(sandqv1.State_SUCCEEDED, 20*time.Millisecond)
		ran(sandqv1.State_SUCCEEDED, 20*time.Millisecond)
		must(r.api.CancelBatch(r.admin, &sandqv1.CancelBatchRequest{Id: r.batch(true, many(cancelled)...)}))(t)
		var gateways errgroup.Group
		for range 3 {
			gateways.Go(func() error { return errorOf(r.store.SumActivity(t.Context())) })
		}
		require.NoError(t, gateways.Wait())
		r.eventually(func() bool { return r.count("activity_marks WHERE size > $1", 2048*(round+1)) == 1 })
		ran(sandqv1.State_FAILED, 3*time.Second)

		for period, steps := range map[int32]int{0: 60, 6 * 3600: 72, 7 * 86400: 84, 30 * 86400: 60} {
			activity := must(r.api.GetActivity(r.admin, &sandqv1.GetActivityRequest{PeriodSeconds: period}))(t)
			n := round + 1
			require.Equal(t, map[string]int64{"SUCCEEDED": 2 * n, "FAILED": n, "CANCELLED": cancelled * n}, activity.Total.States)
			require.InEpsilon(t, 0.020, activity.Total.RunTime.P50Seconds, 0.1, "what never ran has no run time")
			require.InEpsilon(t, 3, activity.Total.RunTime.P99Seconds, 0.1)
			require.Len(t, activity.Steps, steps)
			require.Zero(t, activity.Steps[0].Executions)
		}
	}
	later := must(r.store.Activity(t.Context(), tenant, time.Hour, time.Now().Add(2*time.Hour)))(t)
	require.Zero(t, later.Total.Executions, "endings before the period")
	require.Zero(t, must(r.api.GetActivity(r.otherTenant(), &sandqv1.GetActivityRequest{}))(t).Total.Executions)
	for _, period := range []int32{-1, 30*86400 + 1} {
		requireStatus(t, errorOf(r.api.GetActivity(r.admin, &sandqv1.GetActivityRequest{PeriodSeconds: period})), codes.InvalidArgument, "period_seconds")
	}
}

func TestBatchesAreListedInPagesToThoseWhoMaySeeThem(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	bob := r.principal("bob", sandqv1.Role_SUBMITTER)
	first, bobs, last := r.batch(true, many(1)...), must(r.api.CreateBatch(bob, &sandqv1.CreateBatchRequest{}))(t).Id, r.batch(false)
	var listed []string
	for token := ""; len(listed) == 0 || token != ""; {
		page := must(r.api.ListBatches(r.admin, &sandqv1.ListBatchesRequest{PageSize: 2, PageToken: token}))(t)
		for _, batch := range page.Batches {
			listed = append(listed, batch.Id)
		}
		token = page.NextPageToken
	}
	require.Equal(t, []string{last, bobs, first}, listed)
	own := must(r.api.ListBatches(bob, &sandqv1.ListBatchesRequest{}))(t).Batches
	require.Len(t, own, 1)
	require.Equal(t, "bob", own[0].Principal)
	require.Empty(t, must(r.api.ListBatches(r.otherTenant(), &sandqv1.ListBatchesRequest{}))(t).Batches)
}
