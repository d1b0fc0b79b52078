package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	maxFindings = 20
	maxQuoted   = 80
	maxPath     = 200
	// MaxFindingsBytes bounds a verdict's findings as encoded, since they travel with the job.
	MaxFindingsBytes = 32 << 10
	// MaxAliasesBytes bounds Verdict.Aliases.
	MaxAliasesBytes = 64 << 10
)

// A Verdict is what a policy makes of a job.
type Verdict struct {
	// Action is the gravest of any finding, or unspecified if there is none.
	Action sandqv1.Action
	// Findings has the gravest first, and then goes by file and line. It has at most 20.
	Findings []*sandqv1.Finding
	// Aliases holds what the names of a session stand for once this call has run. It is opaque, and
	// holds words from the code. It equals Job.Aliases if the call adds nothing.
	Aliases []byte
}

// findings gathers a job's findings, and keeps only a few for each rule.
type findings struct {
	byRule map[string][]*sandqv1.Finding
}

func (f *findings) add(rule string, action sandqv1.Action, file string, line int, reason string) {
	finding := &sandqv1.Finding{Rule: rule, Action: action, File: plain(file, maxPath), Line: int32(line), Reason: reason}
	known := f.byRule[rule]
	if slices.ContainsFunc(known, func(other *sandqv1.Finding) bool {
		return other.GetFile() == finding.GetFile() && other.GetLine() == finding.GetLine() && other.GetReason() == reason
	}) {
		return
	}
	if f.byRule == nil {
		f.byRule = map[string][]*sandqv1.Finding{}
	}
	if len(known) < maxFindings {
		f.byRule[rule] = append(known, finding)
	} else if mildest := slices.MaxFunc(known, compareFindings); action > mildest.GetAction() {
		known[slices.Index(known, mildest)] = finding
	}
}

// gravestAt returns the gravest action found on a line.
func (f *findings) gravestAt(file string, line int) (action sandqv1.Action) {
	file = plain(file, maxPath)
	for _, list := range f.byRule {
		for _, finding := range list {
			if int(finding.GetLine()) == line && finding.GetFile() == file {
				action = max(action, finding.GetAction())
			}
		}
	}
	return action
}

// verdict gives each rule of an action a finding before any has a second, so that a job cannot
// hide one rule from an approver behind many findings of another.
func (f *findings) verdict() Verdict {
	type ranked struct {
		*sandqv1.Finding
		place int
	}
	var all []ranked
	for _, list := range f.byRule {
		for place, finding := range list {
			all = append(all, ranked{finding, place})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.GetAction(), a.GetAction()), cmp.Compare(a.place, b.place), compareFindings(a.Finding, b.Finding))
	})
	var verdict Verdict
	for _, kept := range all[:min(len(all), maxFindings)] {
		verdict.Action = max(verdict.Action, kept.GetAction())
		verdict.Findings = append(verdict.Findings, kept.Finding)
	}
	slices.SortFunc(verdict.Findings, compareFindings)
	return verdict
}

func compareFindings(a, b *sandqv1.Finding) int {
	return cmp.Or(
		cmp.Compare(b.GetAction(), a.GetAction()), cmp.Compare(a.GetFile(), b.GetFile()), cmp.Compare(a.GetLine(), b.GetLine()),
		cmp.Compare(a.GetRule(), b.GetRule()), cmp.Compare(a.GetReason(), b.GetReason()))
}

// quote makes a caller's text safe to show, and short.
func quote(text string) string {
	return `"` + strings.ReplaceAll(plain(text, maxQuoted), `"`, `'`) + `"`
}

// plain spells out whatever does not print, and cuts the result to about most bytes.
func plain(text string, most int) string {
	var out strings.Builder
	for _, c := range text {
		switch {
		case out.Len() >= most:
			return out.String() + "..."
		case strconv.IsPrint(c):
			out.WriteRune(c)
		default:
			fmt.Fprintf(&out, `\u%04x`, c)
		}
	}
	return out.String()
}
