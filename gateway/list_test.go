//go:build linux

package gateway

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestAnyFilterAndPageSizeListsExactlyWhatMatches(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	bob := r.principal("bob", sandqv1.Role_SUBMITTER)
	users, colours := []string{"", "ann", "%"}, []string{"", "red", `" OR ''='`}
	batch := r.batch(true, many(3)...)
	ids := r.members(batch)
	for i := range 24 {
		job := &sandqv1.Job{Language: []string{"python", "bash"}[i%2], EndUser: users[i%3], Labels: map[string]string{"colour": colours[i/8], "n": "1"}}
		ctx := r.admin
		if i%5 == 0 {
			ctx = bob
		}
		id := must(r.api.SubmitExecution(ctx, job))(t).Id
		ids = append(ids, id)
		switch i % 7 {
		case 0, 1:
			r.finish(id, printed("output"))
		case 2:
			r.assign(id)
		case 3:
			r.cancel(id)
		}
	}
	must(r.api.SubmitExecution(r.otherTenant(), python("1")))(t)
	var all []*sandqv1.Execution
	times := []*timestamppb.Timestamp{{Seconds: -1e9}, {Seconds: 1e11}}
	for _, id := range slices.Backward(ids) {
		all = append(all, r.get(id))
		times = append(times, all[len(all)-1].CreateTime)
	}

	rapid.Check(t, func(t *rapid.T) {
		f := &sandqv1.ListExecutionsRequest{PageSize: rapid.Int32Range(3, 30).Draw(t, "size")}
		filters := []func(){
			func() { f.Language = "bash" },
			func() { f.Principal = "bob" },
			func() { f.BatchId = batch },
			func() { f.EndUser = rapid.SampledFrom(users).Draw(t, "user") },
			func() { f.Labels = map[string]string{"colour": rapid.SampledFrom(colours).Draw(t, "colour")} },
			func() { f.StartTime = rapid.SampledFrom(times).Draw(t, "start") },
			func() { f.EndTime = rapid.SampledFrom(times).Draw(t, "end") },
			func() { f.States = rapid.SliceOfN(anyState, 1, 5).Draw(t, "states") },
		}
		for range rapid.IntRange(0, 3).Draw(t, "filters") {
			rapid.SampledFrom(filters).Draw(t, "filter")()
		}
		var want, got []string
		for _, e := range all {
			if matches(f, e) {
				want = append(want, e.Id)
			}
		}
		for more := true; more; more = f.PageToken != "" {
			page := must(r.api.ListExecutions(r.admin, f))(t)
			for _, e := range page.Executions {
				require.Empty(t, e.Result.GetStdout())
				got = append(got, e.Id)
			}
			f.PageToken = page.NextPageToken
		}
		require.Equal(t, want, got)
	})
}

var anyState = rapid.SampledFrom([]sandqv1.State{
	sandqv1.State_AWAITING_APPROVAL, sandqv1.State_QUEUED, sandqv1.State_RUNNING, sandqv1.State_SUCCEEDED, sandqv1.State_CANCELLED,
})

func matches(f *sandqv1.ListExecutionsRequest, e *sandqv1.Execution) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	colour, coloured := e.Labels["colour"]
	return is(f.Language, e.Language) && is(f.Principal, e.Principal) && is(f.BatchId, e.BatchId) && is(f.EndUser, e.EndUser) &&
		(f.Labels == nil || coloured && colour == f.Labels["colour"]) &&
		(f.StartTime == nil || !e.CreateTime.AsTime().Before(f.StartTime.AsTime())) &&
		(f.EndTime == nil || e.CreateTime.AsTime().Before(f.EndTime.AsTime())) &&
		(f.States == nil || slices.Contains(f.States, e.State))
}

func TestABadFilterIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.batch(true, many(2)...)
	token := must(r.api.ListExecutions(r.admin, &sandqv1.ListExecutionsRequest{PageSize: 1}))(t).NextPageToken
	for field, request := range map[string]*sandqv1.ListExecutionsRequest{
		"page_token": {PageToken: token, Language: "bash"},
		"page_size":  {PageSize: -1},
		"states":     {States: []sandqv1.State{99}},
		"language":   {Language: "cobol"},
		"labels":     {Labels: map[string]string{"a": "\x00"}},
		"principal":  {Principal: "\x00"},
		"end_user":   {EndUser: "\x00"},
		"start_time": {StartTime: &timestamppb.Timestamp{Seconds: 1 << 62}},
	} {
		requireStatus(t, errorOf(r.api.ListExecutions(r.admin, request)), codes.InvalidArgument, field)
	}
}

func TestALabelIsFoundNearAndFar(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	jobs, marked := many(900), []int32{899, 898, 897, 500, 499, 498, 1, 0}
	for _, i := range marked {
		jobs[i] = &sandqv1.Job{Language: "python", Code: "1", Labels: map[string]string{"run": "7"}}
	}
	r.batch(true, jobs...)
	request := &sandqv1.ListExecutionsRequest{Labels: jobs[0].Labels, PageSize: 1}
	for _, want := range marked {
		page := must(r.api.ListExecutions(r.admin, request))(t)
		require.Equal(t, []int32{want}, positions(page.Executions))
		request.PageToken = page.NextPageToken
	}
	require.Empty(t, request.PageToken)
}
