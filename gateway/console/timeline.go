package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// An event is one thing that happened to an execution. Its time may be unknown.
type event struct {
	Time                *timestamppb.Timestamp
	Title, Detail, Tone string
	Repeats             int
}

// timeline is from the trail for those who may read that, and otherwise what the execution itself tells.
func (v *visit) timeline(e *sandqv1.Execution) ([]event, error) {
	if !v.may(sandqv1.SandqService_GetAuditStory_FullMethodName) {
		return outline(e), nil
	}
	story, err := v.api.GetAuditStory(v.ctx, &sandqv1.GetAuditStoryRequest{Id: e.GetId()})
	if status.Code(err) == codes.NotFound {
		return outline(e), nil
	} else if err != nil {
		return nil, err
	}
	var events []event
	var readers []string
	for _, step := range story.GetSteps() {
		entry := step.GetEntry()
		for _, value := range step.GetValues() {
			if value.GetAltered() {
				events = append(events, event{Title: "Altered", Detail: "since: its stored " + value.GetName() + " is not what the trail committed to", Tone: "bad"})
			}
		}
		switch next := eventOf(step); entry.GetType() {
		case audit.ExecutionRead{}.Type():
			readers = append(readers, entry.GetPrincipal())
		case audit.ConnectionAllowed{}.Type(), audit.ConnectionRefused{}.Type(), audit.Saved{}.Type():
			// These come by the hundred, so each is told once.
			if i := slices.IndexFunc(events, func(e event) bool { return e.Title == next.Title && e.Detail == next.Detail }); i >= 0 {
				events[i].Repeats++
				continue
			}
			fallthrough
		default:
			events = append(events, next)
		}
	}
	if len(readers) > 0 {
		events = append(events, event{Title: "Read", Detail: "by " + strings.Join(slices.Compact(slices.Sorted(slices.Values(readers))), ", ")})
	}
	if story.GetNextPageToken() != "" {
		events = append(events, event{Title: "And more", Detail: "the audit trail has the rest"})
	}
	return events, nil
}

func eventOf(step *sandqv1.AuditStep) event {
	entry := step.GetEntry()
	var body struct {
		By                   audit.Actor
		Attempt              int32
		Worker, Cause, State string
	}
	e := event{Time: entry.GetTime(), Title: label(strings.TrimPrefix(entry.GetType(), "execution."))}
	switch err := json.Unmarshal([]byte(entry.GetBody()), &body); {
	case err != nil:
		e.Detail, e.Tone = "its entry is damaged", "bad"
	case entry.GetType() == (audit.Finished{}).Type():
		e.Title, e.Tone = label(body.State), tone(entry.GetState())
	case body.By.Principal != "":
		e.Detail = "by " + body.By.Principal
	case body.Attempt > 0:
		e.Detail = strings.TrimSuffix(attemptText(body.Attempt, body.Worker)+": "+body.Cause, ": ")
	}
	for _, value := range step.GetValues() {
		if value.GetName() == "destination" && !value.GetGone() {
			e.Detail = "to " + value.GetContent().GetText()
		}
	}
	return e
}

func attemptText(attempt int32, worker string) string {
	return fmt.Sprintf("attempt %d on %s", attempt, cmp.Or(worker, "its worker"))
}

func outline(e *sandqv1.Execution) []event {
	events := []event{{Time: e.GetCreateTime(), Title: "Submitted", Detail: "by " + e.GetPrincipal()}}
	if approval := e.GetApproval(); approval != nil {
		events = append(events, event{Time: e.GetCreateTime(), Title: "Held"})
		if approval.GetApprover() != "" {
			title := map[bool]string{true: "Approved", false: "Denied"}[approval.GetApproved()]
			events = append(events, event{Time: approval.GetDecideTime(), Title: title, Detail: "by " + approval.GetApprover()})
		}
	}
	if earlier := e.GetAttempt() - 1; earlier > 0 {
		events = append(events, event{Title: "Retried", Detail: fmt.Sprintf("earlier attempts that gave no result: %d", earlier)})
	}
	if e.GetWorker() != "" {
		events = append(events, event{Title: "Assigned", Detail: attemptText(e.GetAttempt(), e.GetWorker())})
	}
	if e.GetResult() != nil {
		events = append(events, event{Time: e.GetFinishTime(), Title: label(e.GetState()), Tone: tone(e.GetState())})
	}
	return events
}
