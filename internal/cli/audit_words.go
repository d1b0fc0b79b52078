package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// outcomeWords finish a sentence that begins "It ".
var outcomeWords = map[sandqv1.State]string{
	sandqv1.State_STATE_UNSPECIFIED: "has not ended",
	sandqv1.State_SUCCEEDED:         "ran to its end and reported success",
	sandqv1.State_FAILED:            "ran, and ended with an error",
	sandqv1.State_TIMED_OUT:         "ran out of time, and was stopped",
	sandqv1.State_MEMORY_EXCEEDED:   "used more memory than it was allowed, and was stopped",
	sandqv1.State_OUTPUT_EXCEEDED:   "printed more than it was allowed, and was stopped",
	sandqv1.State_COMPILE_FAILED:    "could not be compiled, so it never ran",
	sandqv1.State_REJECTED:          "was rejected",
	sandqv1.State_CANCELLED:         "was cancelled",
	sandqv1.State_LOST:              "was lost through a fault of the service, and may or may not have run",
}

// An account is an entry in words: a sentence, and facts to list under it, name and value by turns.
type account struct {
	sentence string
	facts    []string
}

// teller makes an entry of tellers.
func teller[E audit.Event](tell func(E) account) func(*sandqv1.AuditEntry) (account, bool) {
	return func(entry *sandqv1.AuditEntry) (account, bool) {
		var event E
		if entry.Type != event.Type() || json.Unmarshal([]byte(entry.Body), &event) != nil {
			return account{}, false
		}
		return tell(event), true
	}
}

func said(format string, args ...any) account { return account{sentence: fmt.Sprintf(format, args...)} }

func (a account) with(facts ...string) account {
	a.facts = append(a.facts, facts...)
	return a
}

var tellers = []func(*sandqv1.AuditEntry) (account, bool){
	teller(func(e audit.Accepted) account {
		l := e.Limits
		return acceptedSentence(e).with(
			"API key", e.By.Key.String(), "Batch", positionText(e.Position), "Runtime", e.RuntimeName, "Judged by", judgeText(e.Grading),
			"Policy", policyText(e.PolicyVersion),
			"Limits", fmt.Sprintf("%s in all, %s of processor time, %d MiB of memory, %d MiB of disk, %d MiB of output",
				secondsText(l.WallSeconds), secondsText(l.CPUSeconds), l.MemoryMB, l.DiskMB, l.OutputMB),
			"", fmt.Sprintf("at most %s, %s and %s",
				several(l.CPUs, "processor", "processors"), several(l.Processes, "process", "processes"), several(e.MaxAttempts, "attempt", "attempts")))
	}),
	teller(func(e audit.Refused) account {
		return said("%s submitted a program, and it was refused. It never ran.", actorText(e.By)).with(
			"API key", e.By.Key.String(), "Batch", positionText(e.Position), "Language", e.Language, "Policy", policyText(e.PolicyVersion))
	}),
	teller(func(e audit.Assigned) account {
		return said("It was given to the worker %s to run (attempt %d).", e.Worker, e.Attempt).with("Runtime", e.Runtime, "Checked on", e.CheckerRuntime)
	}),
	teller(func(e audit.HandedBack) account {
		return said("The worker %s handed attempt %d back without starting it.", e.Worker, e.Attempt)
	}),
	teller(func(e audit.Lost) account {
		return said("Attempt %d, on the worker %s, was lost. It may have run, in part or in full.", e.Attempt, e.Worker).with("Cause", e.Cause)
	}),
	teller(func(e audit.Stale) account {
		return said("The worker %s reported %s for attempt %d, which had been given up. That was discarded.", e.Worker, e.State, e.Attempt)
	}),
	teller(func(e audit.Saved) account {
		return said("Attempt %d saved its progress (save %d).", e.Attempt, e.Save)
	}),
	teller(func(e audit.Cancelled) account { return said("%s asked for it to be stopped.", actorText(e.By)) }),
	teller(tellHeld), teller(tellApproved), teller(tellDenied), teller(tellApprovalExpired),
	teller(tellConnectionAllowed),
	teller(tellConnectionRefused),
	teller(tellFinished),
	teller(func(e audit.ExecutionRead) account { return said("%s read it (%s).", actorText(e.By), e.Method) }),
	teller(func(e audit.ContentErased) account { return said("%s had its content erased.", actorText(e.By)) }),
	teller(func(audit.ContentExpired) account {
		return said("Its content was deleted, having reached the end of the tenant's retention period.")
	}),
}

func tellFinished(e audit.Finished) account {
	a := said("It %s (%s).", cmp.Or(outcomeWords[sandqv1.State(sandqv1.State_value[e.State])], "ended"), e.State)
	if e.Signal != 0 {
		a = a.with("Ended by", fmt.Sprint("signal ", e.Signal))
	} else if e.ExitCode >= 0 {
		a = a.with("Exit code", fmt.Sprint(e.ExitCode))
	}
	if e.WallMicros > 0 {
		a = a.with("Used", fmt.Sprintf("%s in all, %s of processor time, %v of memory",
			secondsText(float64(e.WallMicros)/1e6), secondsText(float64(e.CPUMicros)/1e6), byteSize(e.PeakMemoryBytes)))
	}
	if dropped := e.StdoutDropped + e.StderrDropped; dropped > 0 {
		a = a.with("Not kept", fmt.Sprintf("%d bytes from the middle of what it printed", dropped))
	}
	if e.FilesTruncated {
		a = a.with("Not kept", "some of the files that it made")
	}
	return a.with("Limit reached", strings.ToLower(strings.ReplaceAll(e.LimitHit, "_", " ")))
}

// accountOf gives an entry as it is if this build has no words for it.
func accountOf(entry *sandqv1.AuditEntry) account {
	for _, tell := range tellers {
		if a, told := tell(entry); told {
			return a
		}
	}
	return said("An entry of type %s was recorded.", entry.Type).with("Entry", entry.Body)
}

func judgeText(g *audit.Grading) string {
	switch {
	case g == nil:
		return ""
	case g.CheckerRuntime != "":
		return "a checker in " + g.CheckerRuntime
	case g.Tolerance != 0:
		return fmt.Sprint("comparing its output with that expected, to within ", g.Tolerance)
	}
	return "comparing its output with that expected (" + cmp.Or(strings.ToLower(g.Comparison), "by lines") + ")"
}

func actorText(by audit.Actor) string {
	if by.Tenant != "" {
		return fmt.Sprintf("The principal %s of the tenant %s", by.Principal, by.Tenant)
	}
	return "The principal " + by.Principal
}

func positionText(p audit.Position) string {
	if p.Batch == uuid.Nil {
		return ""
	}
	return fmt.Sprintf("%s, position %d", p.Batch, p.Index)
}

func several[N int32 | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
