package policy

import (
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/analyst"
	"github.com/sandq-dev/sandq/internal/policy/facts"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// judge applies the rules to what was found in a source.
func (in *inspection) judge(s *source, report *facts.Report) {
	slices.SortStableFunc(report.Uses, func(a, b facts.Use) int { return a.Line - b.Line })
	// Whether a rule says what becomes of code that is made as the job runs.
	decided := false
	for _, r := range in.rules {
		if !s.fallsUnder(r) {
			continue
		}
		decided = decided || r.subject == dynamicEvaluation
		for _, use := range r.matches(report.Uses) {
			file, line := s.place(use.Line)
			in.found.add(r.name, r.action, file, line, r.reason(use))
		}
	}
	for _, use := range report.Uses {
		if use.Hidden && (use.Kind != facts.Evaluates || !decided) {
			in.unreadable(s, use.Line, hiddenReason(use), func(r *rule) bool { return r.isBlindTo(use) })
		}
	}
	if report.Fault != "" {
		subject := "The code "
		if s.parent != nil {
			subject = "The code that this line runs "
		}
		reason := subject + plain(strings.TrimSuffix(report.Fault, "."), maxMessage) + ". It cannot be checked against the policy as it is."
		in.unreadable(s, report.FaultLine, reason, func(*rule) bool { return true })
	}
}

// unreadable reports code that some rules cannot be applied to, if there are such rules.
func (in *inspection) unreadable(s *source, line int, reason string, blinded func(*rule) bool) {
	action := sandqv1.Action_ACTION_UNSPECIFIED
	for _, r := range in.rules {
		if s.fallsUnder(r) && blinded(r) {
			action = max(action, r.action)
		}
	}
	switch {
	case action == sandqv1.Action_ACTION_UNSPECIFIED:
		return
	case s.language == language.Python.Name && analyst.Unsupported(s.language) != "":
		// Whoever wrote the policy counted on a parser that this build lacks.
		action = sandqv1.Action_DENY
	case in.unanalysable != sandqv1.Action_ACTION_UNSPECIFIED:
		action = in.unanalysable
	}
	file, line := s.place(line)
	// On a line that a rule has met, this would be an echo.
	if line == 0 || in.found.gravestAt(file, line) < action {
		in.found.add(unanalysableRule, action, file, line, reason)
	}
}
