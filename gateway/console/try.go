package console

import (
	"slices"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A job that ends within this long is shown with its result at once. Others are followed live.
const tryWaitSeconds = 1

const sample = `from collections import Counter

words = "the quick brown fox jumps over the lazy dog".split()
print(Counter(len(word) for word in words).most_common())
`

type tryPage struct {
	Runtimes []string
	// Job fills the form, and Ran is what became of it.
	Job *sandqv1.Job
	Ran *executionPage
}

func (v *visit) try() error {
	id := v.r.FormValue("id")
	if id == "" {
		return v.tryForm(nil, tryPage{Job: &sandqv1.Job{Runtime: language.Python.Name, Code: sample}})
	}
	e, job, err := v.read(id)
	if err != nil {
		return err
	}
	// The editor cannot mark hidden characters, so a link must not fill it with someone else's code.
	if e.GetPrincipal() != v.Caller.GetPrincipal().GetName() {
		return v.redirect(executionPath(e.GetId()))
	}
	return v.tryForm(nil, tryPage{Job: &sandqv1.Job{Runtime: e.GetRuntime(), Code: job.GetCode(), Stdin: job.GetStdin()}, Ran: v.describe(e, nil)})
}

func (v *visit) run() error {
	job := &sandqv1.Job{Runtime: v.typed("runtime"), Code: v.typed("code"), Stdin: v.typed("stdin")}
	e, err := v.api.SubmitExecution(v.ctx, job)
	if err != nil {
		return v.tryForm(err, tryPage{Job: job})
	}
	if e.GetState() != sandqv1.State_AWAITING_APPROVAL {
		// The next page reads it anyway, and reports what is wrong.
		_, _ = v.api.WaitExecution(v.ctx, &sandqv1.WaitExecutionRequest{Id: e.GetId(), TimeoutSeconds: tryWaitSeconds})
	}
	return v.redirect(Root + "try?id=" + e.GetId())
}

func (v *visit) tryForm(refusal error, page tryPage) error {
	offered, err := v.api.ListRuntimes(v.ctx, &sandqv1.ListRuntimesRequest{})
	if err != nil {
		return err
	}
	for _, runtime := range offered.GetRuntimes() {
		page.Runtimes = append(page.Runtimes, runtime.GetName())
	}
	page.Runtimes = slices.Compact(page.Runtimes)
	return v.showDespite(refusal, "try", page)
}
