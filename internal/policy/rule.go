package policy

import (
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/policy/facts"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// unanalysableRule names the findings about code that could not be analysed.
const unanalysableRule = "unanalysable"

// A subject is what a rule looks at.
type subject int

const (
	languages subject = iota
	everyJob
	imports
	functions
	commands
	deleteFiles
	startProcesses
	dynamicEvaluation
	endlessLoops
)

var checks = map[string]subject{
	"every_job":          everyJob,
	"delete_files":       deleteFiles,
	"start_processes":    startProcesses,
	"dynamic_evaluation": dynamicEvaluation,
	"endless_loops":      endlessLoops,
}

// kind returns the uses that a subject concerns, or zero if it does not concern code.
func (s subject) kind() facts.Kind {
	return [...]facts.Kind{
		imports: facts.Import, functions: facts.Function, commands: facts.Command, deleteFiles: facts.Deletes,
		startProcesses: facts.Starts, dynamicEvaluation: facts.Evaluates, endlessLoops: facts.EndlessLoop,
	}[s]
}

type names map[string]bool

// cover reports whether a name is listed, or is within one that is.
func (n names) cover(name string) bool {
	for enclosing := range facts.Enclosing(name) {
		if n[enclosing] {
			return true
		}
	}
	return false
}

// owners returns all that a listed name is within, down to the global namespace.
func (n names) owners() names {
	owners := names{}
	for name := range n {
		owners[""] = true
		for enclosing := range facts.Enclosing(name) {
			owners[enclosing] = owners[enclosing] || enclosing != name
		}
	}
	return owners
}

type rule struct {
	name    string
	action  sandqv1.Action
	message string
	// The languages that it applies to, or nil for all.
	languages names
	subject   subject
	// What it lists, and the owners of those.
	names, owners names
	// Whether it matches what names leaves out.
	allows bool
}

func (r *rule) appliesTo(language string) bool { return r.languages == nil || r.languages[language] }

func (r *rule) readsCode() bool { return r.subject.kind() != 0 }

// matches returns the first few uses that the rule is about.
func (r *rule) matches(uses []facts.Use) []facts.Use {
	var matched []facts.Use
	keep := func(match func(facts.Use) bool) {
		for _, use := range uses {
			if len(matched) < maxFindings && match(use) && !slices.ContainsFunc(matched, func(m facts.Use) bool { return isEcho(use, m) }) {
				matched = append(matched, use)
			}
		}
	}
	keep(r.match)
	if r.subject == imports && !r.allows && matched == nil {
		// A module can be reached without importing it, as os.path is through os.
		keep(func(use facts.Use) bool {
			return use.Kind == facts.Function && !use.Incidental && strings.Contains(use.Name, ".") && r.names.cover(use.Name)
		})
	}
	return matched
}

func isEcho(use, earlier facts.Use) bool { return use.Line == earlier.Line && use.Name == earlier.Name }

func (r *rule) match(use facts.Use) bool {
	switch {
	case use.Kind != r.subject.kind():
		return false
	case r.subject == dynamicEvaluation:
		return true
	case use.Hidden:
		return r.subject == functions && !r.allows && r.names.cover(use.Name)
	case r.names == nil:
		return true
	case use.Incidental:
		return !r.allows && r.names[use.Name]
	case r.subject == commands:
		return r.names[use.Name] != r.allows
	case r.subject == functions && r.allows:
		// To name a module on the way to one of its functions is not to use the rest.
		return !r.names.cover(use.Name) && !r.owners[use.Name]
	}
	return r.names.cover(use.Name) != r.allows
}

// isBlindTo reports whether a hidden use could be one that the rule is about.
func (r *rule) isBlindTo(use facts.Use) bool {
	switch use.Kind {
	case facts.Evaluates:
		// That check claims only the loops that it can see.
		return r.subject != endlessLoops
	case facts.Command:
		return r.subject == commands || r.subject == deleteFiles || r.subject == startProcesses
	case facts.Function:
		if r.allows {
			return r.subject == functions && !r.names.cover(use.Name)
		}
		return r.subject == functions && r.owners[use.Name]
	}
	return use.Kind == r.subject.kind()
}
