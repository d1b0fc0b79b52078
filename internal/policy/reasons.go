package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/policy/facts"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// explain follows what was found with the rule's message. A refusal without one gets the usual advice.
func (r *rule) explain(found, advice string) string {
	if r.message != "" {
		return found + " " + r.message
	} else if r.action == sandqv1.Action_DENY && advice != "" {
		return found + " " + advice
	}
	return found
}

func (r *rule) reason(use facts.Use) string {
	name := quote(use.Name)
	switch r.subject {
	case deleteFiles:
		return r.explain(name+" deletes files.", "Leave them in place.")
	case startProcesses:
		if use.Name == "&" {
			return r.explain(name+" starts a process in the background.", "Run commands one after another.")
		}
		return r.explain(name+" starts a process.", "Do the work in this one.")
	case dynamicEvaluation:
		if use.Hidden {
			return r.explain(unseenCode(use), "Write that code out in the program.")
		}
		return r.explain(name+" runs text as code.", "Write that code out in the program.")
	case endlessLoops:
		return r.explain("This loop cannot end.", "Give it a condition that can fail, or a break.")
	}
	found := map[facts.Kind]string{facts.Import: "The code imports ", facts.Function: "The code uses ", facts.Command: "The code runs "}[use.Kind] + name
	if r.allows {
		return r.explain(found+", which is not among those listed.", "Use only: "+r.names.some()+".")
	}
	return r.explain(found+".", "Do without it.")
}

func unseenCode(use facts.Use) string {
	if use.Name == "" {
		return "The code looks up a global by a name that it computes."
	}
	return quote(use.Name) + " runs code that is neither written out here nor among the input files."
}

func hiddenReason(use facts.Use) string {
	const cannot = " It cannot be checked against the policy, so "
	switch {
	case use.Kind == facts.Evaluates:
		return unseenCode(use) + cannot + "write it out in the program."
	case use.Kind == facts.Command && use.Name == "":
		return "The command's name is computed." + cannot + "write the name out."
	case use.Kind == facts.Command:
		return quote(use.Name) + " runs a command that is not plain to see." + cannot + "write the command out."
	case use.Name == "":
		return unseenCode(use) + cannot + "write the name out."
	}
	return "The code takes a member of " + quote(use.Name) + " by a name that it computes." + cannot + "write the name out."
}

// some lists as many of the names as a finding has room for.
func (n names) some() string {
	if len(n) == 0 {
		return "none"
	}
	return plain(strings.Join(slices.Sorted(maps.Keys(n)), ", "), maxMessage)
}
