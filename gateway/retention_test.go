//go:build linux

package gateway

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (r *rig) setRetention(content, entries int32, dryRun bool) (*sandqv1.Retention, error) {
	return r.api.UpdateRetention(r.admin, &sandqv1.UpdateRetentionRequest{ContentDays: &content, EntryDays: &entries, DryRun: dryRun})
}

func TestAMistypedPeriodCanBeUndoneBeforeAnythingGoes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.ranToEnd(jobFor("ann"))
	r.exec(`UPDATE audit_entries SET time = time - interval '3 days'`)
	r.pretendSealed()
	entries := r.count("audit_entries")
	require.False(t, must(r.store.Expire(t.Context()))(t), "nothing is due until an admin says so")

	require.EqualValues(t, entries, must(r.setRetention(1, 2, true))(t).Overdue.Entries)
	require.Zero(t, must(r.setRetention(1, 4, true))(t).Overdue.Entries)
	requireSame(t, &sandqv1.Retention{Overdue: &sandqv1.Overdue{}}, must(r.api.GetRetention(r.admin, &sandqv1.GetRetentionRequest{}))(t))

	set := must(r.setRetention(1, 2, false))(t)
	require.Equal(t, 1, r.count(`retention WHERE effective_time > now() + interval '23 hours'`))
	r.releaseHold(r.placeHold(&sandqv1.HoldScope{ExecutionIds: []string{id}}))
	require.False(t, must(r.store.Expire(t.Context()))(t))
	longer := must(r.api.UpdateRetention(r.admin, &sandqv1.UpdateRetentionRequest{EntryDays: new(int32(20))}))(t)
	requireSame(t, &sandqv1.Retention{ContentDays: 1, EntryDays: 20, EffectiveTime: set.EffectiveTime, Overdue: &sandqv1.Overdue{}}, longer)
	require.Len(t, eventsOfType[audit.RetentionUpdated](r), 2)

	r.exec(`UPDATE retention SET effective_time = now(), due_time = now()`)
	r.eventually(func() bool { return r.count("retention WHERE due_time > now() + interval '30 minutes'") == 1 })
	require.True(t, r.hasContent(id))
	require.Equal(t, 3, r.entriesAbout(id))

	for _, periods := range [][2]int32{{-1, 0}, {1, 1 << 30}, {0, 5}, {6, 5}} {
		requireStatus(t, errorOf(r.setRetention(periods[0], periods[1], false)), codes.InvalidArgument, "_days")
	}
}

func TestExpiryPassesOverAJobThatHasNotEndedAndComesBackForIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	repeatable := jobFor("ann")
	repeatable.RequestId = "once"
	first, waiting, last := r.ranToEnd(repeatable), r.submit(jobFor("ann")), r.ranToEnd(jobFor("ann"))
	must(r.upload(r.admin, []byte("data")))(t)
	r.expireAll(false)
	require.Equal(t, []bool{false, true, false}, []bool{r.hasContent(first), r.hasContent(waiting), r.hasContent(last)})
	require.Zero(t, r.count("uploads")+r.count("chunks"))
	require.Equal(t, 3, r.entriesAbout(first))

	r.expireAll(true)
	require.Equal(t, 3, r.entriesAbout(first), "an entry that is not sealed stays")
	r.pretendSealed()
	r.expireAll(true)
	require.Equal(t, []int{0, 1, 0}, []int{r.entriesAbout(first), r.entriesAbout(waiting), r.entriesAbout(last)})
	requireStatus(t, errorOf(r.api.GetExecution(r.admin, &sandqv1.GetExecutionRequest{Id: first})), codes.NotFound)

	r.finish(waiting, printed("1"))
	r.pretendSealed()
	r.expireAll(true)
	require.Zero(t, r.count("audit_entries WHERE type <> ALL($1)", audit.Permanent()))
	r.requireUsageOfTombstones()
	require.NotEqual(t, first, r.submit(repeatable))

	// Each index is either there or accounted for, and never both.
	places := make([]int, r.count("audit_logs, generate_series(1, size)"))
	for _, event := range eventsOfType[audit.EntriesExpired](r) {
		for _, gone := range event.Ranges {
			for i := gone.Start; i < gone.End; i++ {
				places[i]++
			}
		}
	}
	for i := range places {
		places[i] += r.count("audit_entries WHERE index = $1", i)
	}
	require.Equal(t, slices.Repeat([]int{1}, len(places)), places)
}

func TestABatchWithExpiredResultsIsRefusedRatherThanSentWithGaps(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	batch := r.batch(false, jobFor("ann"), jobFor("bob"))
	empty := must(r.api.CreateBatch(r.admin, &sandqv1.CreateBatchRequest{RequestId: "mine"}))(t).Id
	following := later(func() ([]*sandqv1.Execution, error) { return r.results(empty, sandqv1.Order_BY_POSITION, 0) })
	must(r.api.CancelBatch(r.principal("boss", sandqv1.Role_ADMIN), &sandqv1.CancelBatchRequest{Id: batch}))(t)
	r.eventually(func() bool { return r.count("results") == 2 })
	hold := r.placeHold(&sandqv1.HoldScope{EndUser: "bob"})
	const cancellers = "audit_addresses WHERE translate(rtrim(encode(commitment, 'base64'), '='), '+/', '-_') = $1"
	address := must(eventsOfType[audit.Cancelled](r)[0].By.Address.MarshalText())(t)

	r.pretendSealed()
	r.expireAll(true)
	requireStatus(t, errorOf(r.results(batch, sandqv1.Order_BY_COMPLETION, 0)), codes.NotFound, "retention")
	require.Equal(t, 1, r.count(cancellers, address), "the held entry still opens")
	require.Empty(t, must(following())(t))

	onCanceller := r.placeHold(&sandqv1.HoldScope{Principal: "boss"})
	r.releaseHold(hold)
	r.pretendSealed()
	r.expireAll(true)
	require.Equal(t, []int{0, 1}, []int{r.count("executions"), r.count(cancellers, address)})

	r.releaseHold(onCanceller)
	r.expireAll(true)
	require.Zero(t, r.count("batches")+r.count(cancellers, address))
}
