package check

import (
	"fmt"
	"slices"
	"strings"
)

// A Claim is something that must be true of every run.
type Claim string

// The claims.
const (
	OneResult     Claim = "every acknowledged job has exactly one result"
	RightResult   Claim = "the result is the program's own"
	LostIsEarned  Claim = "a job is LOST only with every allowed attempt lost"
	OneExecution  Claim = "a job that is sent again makes one execution"
	Gapless       Claim = "the audit log has no gap"
	InTurn        Claim = "an attempt is assigned after the one before has ended, and ends once"
	Audited       Claim = "every run has its audit entry"
	StartedOnce   Claim = "no attempt starts twice"
	AtMostOnce    Claim = "a job with max_attempts 1 never runs twice"
	WithinBudget  Claim = "no attempt follows the last that is allowed"
	Stopped       Claim = "a cancelled job gets no further attempt"
	WithinCeiling Claim = "a tenant never has more running jobs than its ceiling"
)

const (
	lost      = "LOST"
	cancelled = "CANCELLED"
)

// A Violation is a case against a claim.
type Violation struct {
	Claim  Claim
	Detail string
}

func (v Violation) String() string { return fmt.Sprintf("not true that %s: %s", v.Claim, v.Detail) }

// Violations returns nothing if the record bears out every claim.
func (r Record) Violations() (all []Violation) {
	executions := map[string]*execution{}
	of := func(id string) *execution {
		if executions[id] == nil {
			executions[id] = &execution{}
		}
		return executions[id]
	}
	all = r.overCeiling()
	next := map[string]int64{}
	for _, entry := range r.Entries {
		if entry.Index != next[entry.Log] {
			all = append(all, Violation{Gapless, fmt.Sprintf("entry %d stands where %d should", entry.Index, next[entry.Log])})
		}
		next[entry.Log] = entry.Index + 1
		if entry.Execution != "" {
			entry.Type = strings.TrimPrefix(entry.Type, "execution.")
			of(entry.Execution).story = append(of(entry.Execution).story, entry)
		}
	}
	for _, start := range r.Starts {
		of(start.Execution).starts = append(of(start.Execution).starts, start)
	}
	for _, job := range r.Jobs {
		if len(job.Answers) == 0 {
			all = append(all, Violation{OneResult, job.Name + " got no answer"})
			continue
		}
		of(job.Answers[0].Execution).jobs = append(of(job.Answers[0].Execution).jobs, job)
	}
	for id, e := range executions {
		for _, claim := range e.broken() {
			all = append(all, Violation{claim, id + e.String()})
		}
	}
	return all
}

func (r Record) overCeiling() []Violation {
	running := map[string]map[string]bool{}
	for _, entry := range r.Entries {
		if running[entry.Log] == nil {
			running[entry.Log] = map[string]bool{}
		}
		switch entry.Type {
		case "execution.assigned":
			running[entry.Log][entry.Execution] = true
		case "execution.handed_back", "execution.lost", "execution.finished":
			delete(running[entry.Log], entry.Execution)
		}
		if most := r.MaxRunning[entry.Log]; most > 0 && len(running[entry.Log]) > int(most) {
			return []Violation{{WithinCeiling, fmt.Sprintf("%s has more than %d at entry %d", entry.Log, most, entry.Index)}}
		}
	}
	return nil
}

// An execution is all that the witnesses say of one id.
type execution struct {
	jobs   []*Job
	story  []Entry
	starts []Start
	claims []Claim
}

func (e *execution) require(claim Claim, holds bool) {
	if !holds && !slices.Contains(e.claims, claim) {
		e.claims = append(e.claims, claim)
	}
}

func (e *execution) broken() []Claim {
	if len(e.jobs)+len(e.starts) == 0 && len(e.story) == 2 && e.story[0].Type == "refused" && e.story[1].State == "REJECTED" {
		return nil // The record of a call that met a ceiling, and so was not acknowledged.
	}
	// Every call is repeated until it is answered, so an execution of which no caller knows is a double.
	if len(e.jobs) != 1 {
		return []Claim{OneExecution}
	}
	job := e.jobs[0]
	e.checkAnswers(job)
	e.checkStory(job)
	e.checkStarts(job)
	return e.claims
}

func (e *execution) checkAnswers(job *Job) {
	first := job.Answers[0]
	for _, answer := range job.Answers {
		e.require(OneExecution, answer.Execution == first.Execution)
		e.require(OneResult, answer.Execution != first.Execution || answer == first)
	}
	e.require(RightResult, first.Result == job.Want || first.State == lost || first.State == cancelled && job.Cancelled)
}

func (e *execution) checkStory(job *Job) {
	answer := job.Answers[0]
	var accepted, finished, charged int32
	var latest Entry // the latest assignment
	var open, stopped bool
	end := func(entry Entry) {
		e.require(InTurn, open && entry.Attempt == latest.Attempt && entry.Worker == latest.Worker)
		open = false
	}
	for _, entry := range e.story {
		switch entry.Type {
		case "accepted":
			accepted++
		case "assigned":
			e.require(InTurn, accepted > 0 && finished == 0 && !open && entry.Attempt == latest.Attempt+1)
			e.require(WithinBudget, charged < job.MaxAttempts)
			e.require(Stopped, !stopped)
			latest, open = entry, true
		case "cancelled":
			stopped = true
		case "handed_back":
			end(entry)
		case "lost":
			end(entry)
			if !entry.Uncharged {
				charged++
			}
		case "finished":
			finished++
			e.require(OneResult, entry.State == answer.State && entry.Attempt == answer.Attempt)
			e.require(RightResult, entry.State != cancelled || stopped)
			if entry.State == lost {
				e.require(LostIsEarned, charged == job.MaxAttempts && !open)
			} else if finished == 1 && (open || entry.State != cancelled) {
				end(entry)
			}
		}
	}
	e.require(OneResult, accepted == 1 && finished == 1)
}

func (e *execution) checkStarts(job *Job) {
	started := map[int32]bool{}
	for _, start := range e.starts {
		e.require(Audited, e.has("assigned", start) && !e.has("handed_back", start))
		e.require(StartedOnce, !started[start.Attempt])
		started[start.Attempt] = true
	}
	e.require(AtMostOnce, job.MaxAttempts > 1 || len(e.starts) <= 1)
	// This also shows up a worker's log that has gone missing, which would pass the other checks.
	e.require(RightResult, job.Answers[0].State == lost || job.Answers[0].State == cancelled || started[job.Answers[0].Attempt])
}

func (e *execution) has(entryType string, start Start) bool {
	return slices.ContainsFunc(e.story, func(entry Entry) bool {
		return entry.Type == entryType && entry.Attempt == start.Attempt && entry.Worker == start.Worker
	})
}

func (e *execution) String() string {
	var text strings.Builder
	for _, job := range e.jobs {
		fmt.Fprintf(&text, "\n  %s, max_attempts %d, should give %.40q", job.Name, job.MaxAttempts, job.Want)
		for _, a := range job.Answers {
			fmt.Fprintf(&text, "\n  answer: %s attempt %d %.40q", a.Execution, a.Attempt, a.Result)
		}
	}
	for _, entry := range e.story {
		fmt.Fprintf(&text, "\n  entry %d: %s %d %s %s", entry.Index, entry.Type, entry.Attempt, entry.Worker, entry.State)
	}
	for _, start := range e.starts {
		fmt.Fprintf(&text, "\n  started: %d %s", start.Attempt, start.Worker)
	}
	return text.String()
}
