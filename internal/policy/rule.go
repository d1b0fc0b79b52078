package policy

import sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"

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

type names map[string]bool

type rule struct {
	name    string
	action  sandqv1.Action
	message string
	// The languages that it applies to, or nil for all.
	languages names
	subject   subject
	names     names
	// Whether it matches what names leaves out.
	allows bool
}

func (r *rule) appliesTo(language string) bool { return r.languages == nil || r.languages[language] }
