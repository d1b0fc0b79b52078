package console

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const mostCasesShown = 50

type executionPage struct {
	*sandqv1.Execution
	Path        string
	Given, Made []*excerpt
	Settings    []setting
	Marks       []mark
	// Unshown are the parts of the job that the page does not show whole.
	Unshown []*excerpt
	// Hidden counts the characters of the job that are spelt out.
	Hidden int
	// Misses are the first of the cases that did not pass.
	Misses   []miss
	Passed   int
	Timeline []event

	Held, MayDecide, MayCancel, Own bool
}

// A mark is a finding, with the way to its line.
type mark struct {
	*sandqv1.Finding
	Link string
}

type miss struct {
	*sandqv1.CaseResult
	Index int
}

func executionPath(id string) string { return Root + "executions/" + url.PathEscape(id) }

// Subject is the page of the execution that a form was about, if it was about one.
func (v *visit) Subject() string {
	if id := v.r.PathValue("id"); id != "" && v.r.Method == http.MethodPost {
		return executionPath(id)
	}
	return ""
}

// read gives no job for an execution whose content is gone.
func (v *visit) read(id string) (*sandqv1.Execution, *sandqv1.Job, error) {
	e, err := v.api.GetExecution(v.ctx, &sandqv1.GetExecutionRequest{Id: id})
	if err != nil || e.GetEraseTime() != nil {
		return e, nil, err
	}
	job, err := v.api.GetJob(v.ctx, &sandqv1.GetJobRequest{Id: id})
	return e, job, err
}

func (v *visit) execution() error {
	e, job, err := v.read(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	timeline, err := v.timeline(e)
	if err != nil {
		return err
	}
	page := v.describe(e, job)
	if page.Timeline = timeline; page.MayDecide {
		v.place = Root + "approvals"
	}
	return v.show("execution", page)
}

func (v *visit) describe(e *sandqv1.Execution, job *sandqv1.Job) *executionPage {
	page := &executionPage{
		Execution: e, Path: executionPath(e.GetId()), Settings: settings(job),
		Held: e.GetState() == sandqv1.State_AWAITING_APPROVAL, Own: e.GetPrincipal() == v.Caller.GetPrincipal().GetName(),
	}
	page.MayDecide = page.Held && !page.Own && v.Offers("approvals")
	own, all := v.Reach(v.ctx, v.key, sandqv1.SandqService_CancelExecution_FullMethodName)
	page.MayCancel = e.GetResult() == nil && (all || own && page.Own)

	// Input and output have a room each, so that neither can crowd out the other.
	space := newRoom()
	for _, p := range givenParts(e, job) {
		shown := space.preview(p)
		page.Given, page.Hidden = append(page.Given, shown), page.Hidden+shown.Hidden
		if !shown.Whole() {
			page.Unshown = append(page.Unshown, shown)
		}
	}
	for _, s := range page.Settings {
		m := &markup{}
		m.text(strings.Join(s.Values, "\n"))
		page.Hidden += m.hidden
	}
	space = newRoom()
	for _, p := range madeParts(e) {
		page.Made = append(page.Made, space.preview(p))
	}
	for _, f := range e.GetFindings() {
		page.Marks = append(page.Marks, mark{f, lineLink(page.Given, f)})
	}
	for i, c := range e.GetResult().GetCases() {
		if c.GetVerdict() == sandqv1.CaseResult_PASSED {
			page.Passed++
		} else if len(page.Misses) < mostCasesShown {
			page.Misses = append(page.Misses, miss{c, i})
		}
	}
	return page
}

func lineLink(shown []*excerpt, f *sandqv1.Finding) string {
	i := slices.IndexFunc(shown, func(e *excerpt) bool { return slices.Contains(e.findings, f) })
	if i < 0 || f.GetLine() == 0 {
		return ""
	}
	anchor := fmt.Sprintf("#%s-%d", shown[i].Key, f.GetLine())
	if int(f.GetLine()) <= shown[i].Last {
		return anchor
	}
	return fmt.Sprintf("%s?line=%d%s", shown[i].Path, f.GetLine(), anchor)
}

func decide(method func(context.Context, *sandqv1.DecideExecutionRequest, ...grpc.CallOption) (*sandqv1.Execution, error)) func(*visit) error {
	return func(v *visit) error {
		return v.backTo(method(v.ctx, &sandqv1.DecideExecutionRequest{Id: v.r.PathValue("id"), Reason: v.typed("reason")}))
	}
}

func (v *visit) cancel() error {
	return v.backTo(v.api.CancelExecution(v.ctx, &sandqv1.CancelExecutionRequest{Id: v.r.PathValue("id")}))
}

func (v *visit) backTo(e *sandqv1.Execution, err error) error {
	if err != nil {
		return err
	}
	return v.redirect(executionPath(e.GetId()))
}

func (v *visit) receipt() error {
	id := v.r.PathValue("id")
	return attachStream(v, "receipt-"+id+".jsonl", v.api.GetAuditReceipt, &sandqv1.GetAuditReceiptRequest{Id: id})
}
