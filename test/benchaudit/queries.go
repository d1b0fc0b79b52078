//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type filter = sandqv1.AuditFilter

// A sample is a stored job, picked at random, that a query takes its values from.
type sample struct {
	*sandqv1.Job
	number   int
	id       string
	accepted *timestamppb.Timestamp
}

func states(s ...sandqv1.State) []sandqv1.State { return s }

func codeHash(job *sandqv1.Job) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(job.GetCode())))
}

// Each has some entry for an answer, unless it is marked as having none.
var queries = []struct {
	name   string
	none   bool
	filter func(sample) *filter
}{
	{"everything", false, func(sample) *filter { return nil }},
	{"an old period", false, func(s sample) *filter {
		return &filter{StartTime: s.accepted, EndTime: timestamppb.New(s.accepted.AsTime().Add(time.Second))}
	}},
	{"execution", false, func(s sample) *filter { return &filter{ExecutionId: s.id} }},
	{"common principal", false, func(s sample) *filter { return &filter{Principal: principalOf(runOf(s.number))} }},
	{"principal of long ago", false, func(sample) *filter { return &filter{Principal: principalOf(0)} }},
	{"end user", false, func(s sample) *filter { return &filter{EndUser: s.EndUser} }},
	{"label of one batch", false, func(s sample) *filter { return &filter{Labels: map[string]string{"run": s.Labels["run"]}} }},
	{"language", false, func(sample) *filter { return &filter{Language: "bash"} }},
	{"common state", false, func(sample) *filter { return &filter{States: states(sandqv1.State_FAILED)} }},
	{"rare state", false, func(sample) *filter { return &filter{States: states(sandqv1.State_TIMED_OUT, sandqv1.State_LOST)} }},
	{"rare type", false, func(sample) *filter { return &filter{Types: []string{"key.created"}} }},
	{"code hash", false, func(s sample) *filter { return &filter{CodeSha256: codeHash(s.Job)} }},
	{"six at once", false, func(s sample) *filter {
		return &filter{
			Principal: principalOf(runOf(s.number)), EndUser: s.EndUser, Labels: s.Labels, Language: s.Language, Types: []string{"execution.finished"},
		}
	}},
	{"common, never together", true, func(sample) *filter { return &filter{Language: "bash", States: states(sandqv1.State_FAILED)} }},
	{"common, in an old period", false, func(s sample) *filter {
		return &filter{Language: s.Language, EndTime: timestamppb.New(s.accepted.AsTime().Add(time.Millisecond))}
	}},
	{"text: common", false, func(sample) *filter { return &filter{CodeContains: "return sorted("} }},
	{"text: rare", false, func(sample) *filter { return &filter{CodeContains: "while True:"} }},
	{"text: 8 bytes of one job", false, func(s sample) *filter { return &filter{CodeContains: marker(s.number)} }},
	{"text: a line of one job", false, func(s sample) *filter { return &filter{CodeContains: s.Code[:70]} }},
	{"text: absent", true, func(sample) *filter { return &filter{CodeContains: "os.system("} }},
	{"text: absent, 5 bytes", true, func(sample) *filter { return &filter{CodeContains: "eval("} }},
	{"text: absent, 3 bytes", true, func(sample) *filter { return &filter{CodeContains: "ssh"} }},
	{"text: absent, 1 byte", true, func(sample) *filter { return &filter{CodeContains: "~"} }},
	{"text: rare, 2 bytes", false, func(sample) *filter { return &filter{CodeContains: "Tr"} }},
	{"text: the end of a long job", false, func(sample) *filter { return &filter{CodeContains: longEnding} }},
}

func (b *bench) pick(ctx context.Context) ([]sample, error) {
	picked := make([]sample, *samples)
	for i := range picked {
		s := sample{number: rand.IntN(*jobs)} //nolint:gosec // A sample.
		s.Job = numbered(s.number)
		page, err := b.API().ListAuditEntries(ctx, &sandqv1.ListAuditEntriesRequest{Filter: &filter{CodeSha256: codeHash(s.Job)}})
		if err != nil || len(page.GetEntries()) < 3 {
			return nil, fmt.Errorf("finding job %d gave %v: %w", s.number, page, err)
		}
		first := page.GetEntries()[len(page.GetEntries())-1]
		s.id, s.accepted = first.GetExecutionId(), first.GetTime()
		picked[i] = s
	}
	return picked, nil
}

func (b *bench) queries(ctx context.Context) error {
	picked, err := b.pick(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\n%-42s %8s %8s  (targets: 100 ms, and 1,000 for text)\n", "A page of 50, in ms", "median", "p95")
	for _, q := range queries {
		err := timeEach(q.name, picked, func(s sample) error {
			page, err := b.API().ListAuditEntries(ctx, &sandqv1.ListAuditEntriesRequest{Filter: q.filter(s)})
			if err == nil && q.none != (len(page.GetEntries()) == 0) {
				err = fmt.Errorf("%d entries match %v", len(page.GetEntries()), q.filter(s))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	request := &sandqv1.ListAuditEntriesRequest{Filter: &filter{Language: "python"}, PageSize: 1000}
	next := func(sample) error {
		page, err := b.API().ListAuditEntries(ctx, request)
		request.PageToken = page.GetNextPageToken()
		return err
	}
	if err := timeEach("pages of 1,000, one by one", slices.Repeat(picked, 3), next); err != nil {
		return err
	}
	return timeEach("a story", picked, func(s sample) error {
		_, err := b.API().GetAuditStory(ctx, &sandqv1.GetAuditStoryRequest{Id: s.id})
		return err
	})
}

func timeEach(name string, picked []sample, ask func(sample) error) error {
	times := make([]float64, len(picked))
	for i, s := range picked {
		began := time.Now()
		if err := ask(s); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		times[i] = 1000 * time.Since(began).Seconds()
	}
	slices.Sort(times)
	fmt.Printf("  %-40s %8.1f %8.1f\n", name, times[len(times)/2], times[(95*len(times)+99)/100-1])
	return nil
}

func (b *bench) report(ctx context.Context) error {
	return timeEach("the report of everything", make([]sample, *samples), func(sample) error {
		report, err := b.AuditReport(ctx, nil)
		if err == nil && report.GetExecutions() != int64(*jobs) {
			err = fmt.Errorf("it counts %d executions", report.GetExecutions())
		}
		return err
	})
}
