//go:build linux

package gateway

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestEachKindOfHoldKeepsWhatItCoversAndNoMore(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	bob := r.principal("bob", sandqv1.Role_SUBMITTER)
	for name, scopeOf := range map[string]func(id string, from *timestamppb.Timestamp) *sandqv1.HoldScope{
		"execution": func(id string, _ *timestamppb.Timestamp) *sandqv1.HoldScope {
			return &sandqv1.HoldScope{ExecutionIds: []string{id}}
		},
		"end user": func(string, *timestamppb.Timestamp) *sandqv1.HoldScope { return &sandqv1.HoldScope{EndUser: "ann"} },
		"label": func(string, *timestamppb.Timestamp) *sandqv1.HoldScope {
			return &sandqv1.HoldScope{Labels: jobFor("ann").Labels}
		},
		"principal": func(string, *timestamppb.Timestamp) *sandqv1.HoldScope { return &sandqv1.HoldScope{Principal: "admin"} },
		"time": func(_ string, from *timestamppb.Timestamp) *sandqv1.HoldScope {
			return &sandqv1.HoldScope{StartTime: from}
		},
		"tenant": func(string, *timestamppb.Timestamp) *sandqv1.HoldScope { return &sandqv1.HoldScope{WholeTenant: true} },
	} {
		other := must(r.api.SubmitExecution(bob, jobFor("cy")))(t).Id
		r.finish(other, printed("1"))
		from, covered := timestamppb.Now(), r.ranToEnd(jobFor("ann"))
		scope := scopeOf(covered, from)
		hold := r.placeHold(scope)
		kept := []string{covered}
		if name != "execution" {
			kept = append(kept, r.ranToEnd(jobFor("ann")))
		}
		require.EqualValues(t, len(kept), r.eraseContent(&sandqv1.EraseContentRequest{EndUser: "ann"}).Held, name)
		r.pretendSealed()
		r.expireAll(true)
		for _, id := range kept {
			require.True(t, r.hasContent(id) && r.entriesAbout(id) == 3, name)
		}
		require.Equal(t, name == "tenant", r.entriesAbout(other) > 0, name)
		listed := must(r.api.ListHolds(r.admin, &sandqv1.ListHoldsRequest{}))(t).Holds[0].Scope
		listed.StartTime = scope.StartTime // Postgres keeps microseconds.
		requireSame(t, scope, listed)

		r.releaseHold(hold)
		r.expireAll(true)
		require.Zero(t, r.count("executions"), name)
		r.exec("UPDATE retention SET due_time = NULL, content_period = NULL")
	}
	require.Len(t, eventsOfType[audit.HoldReleased](r), 6)
}

func TestAHoldOnAnEndUserKeepsEntriesThatMayHaveBeenTheirs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	unknown := r.ranToEnd(jobFor("ann"))
	r.expireAll(false)
	r.placeHold(&sandqv1.HoldScope{EndUser: "ann"})
	known := r.ranToEnd(jobFor("bob"))
	r.pretendSealed()
	r.expireAll(true)
	require.Equal(t, []int{3, 0}, []int{r.entriesAbout(unknown), r.entriesAbout(known)})
	require.EqualValues(t, 1, r.eraseContent(&sandqv1.EraseContentRequest{EndUser: "ann"}).HeldMentions)
}

func TestAnErasureThatRacesAHoldWaitsAndSeesIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.ranToEnd(jobFor("ann"))
	// With the log's head taken, the hold stops just short of its commit.
	blocker := must(r.sql.Begin(t.Context()))(t)
	must(blocker.Exec(t.Context(), "SELECT FROM audit_logs FOR UPDATE"))(t)
	awaitBlocked := func(statement string) {
		r.eventually(func() bool {
			return r.count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE $1", statement) > 0
		})
	}
	holding := later(func() (*sandqv1.Hold, error) {
		return r.api.CreateHold(r.admin, &sandqv1.CreateHoldRequest{Scope: &sandqv1.HoldScope{EndUser: "ann"}, Reason: "case 1"})
	})
	awaitBlocked("%FROM audit_logs%")
	erasing := later(func() (*sandqv1.EraseContentResponse, error) {
		return r.api.EraseContent(r.admin, &sandqv1.EraseContentRequest{EndUser: "ann"})
	})
	awaitBlocked("%retention%")
	require.NoError(t, blocker.Rollback(t.Context()))
	require.Equal(t, []string{must(holding())(t).Id}, must(erasing())(t).HoldIds)
	require.True(t, r.hasContent(id))
}

func TestAHoldThatWouldCoverTheWrongThingsIsRefused(t *testing.T) {
	t.Parallel()
	r, now := newRig(t), time.Now()
	create := func(scope *sandqv1.HoldScope, reason string) error {
		return errorOf(r.api.CreateHold(r.admin, &sandqv1.CreateHoldRequest{Scope: scope, Reason: reason}))
	}
	requireStatus(t, create(nil, "why"), codes.InvalidArgument, "scope")
	requireStatus(t, create(&sandqv1.HoldScope{WholeTenant: true}, " "), codes.InvalidArgument, "reason")
	requireStatus(t, create(&sandqv1.HoldScope{WholeTenant: true, EndUser: "ann"}, "why"), codes.InvalidArgument, "alone")
	requireStatus(t, create(&sandqv1.HoldScope{StartTime: timestamppb.New(now), EndTime: timestamppb.New(now)}, "why"), codes.InvalidArgument, "end_time")
	requireStatus(t, create(&sandqv1.HoldScope{Principal: "nobody"}, "why"), codes.NotFound, "nobody")
	requireStatus(t, create(&sandqv1.HoldScope{ExecutionIds: []string{"0199aaaa-0000-7000-8000-000000000001"}}, "why"), codes.NotFound, "0199aaaa")

	hold := r.placeHold(&sandqv1.HoldScope{WholeTenant: true})
	requireStatus(t, errorOf(r.api.ReleaseHold(r.otherTenant(), &sandqv1.ReleaseHoldRequest{Id: hold})), codes.NotFound)
	r.exec("INSERT INTO holds (id, entry, tenant, creator, reason) SELECT gen_random_uuid(), 0, $1, '', '' FROM generate_series(2, 1000)", tenant)
	requireStatus(t, create(&sandqv1.HoldScope{WholeTenant: true}, "why"), codes.FailedPrecondition, "release some")
}
