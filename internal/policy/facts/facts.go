// Package facts owns what an analysis says of a source, in terms that are the same for every
// language and know nothing of rules.
package facts

import (
	"iter"
	"strings"
)

// A Kind is a way in which code uses something.
type Kind int

// The kinds of use.
const (
	Import Kind = iota + 1
	Function
	Command
	Deletes
	Starts
	Evaluates
	EndlessLoop
)

// A Use is one thing that a source does.
type Use struct {
	Kind Kind
	// Name is the module, function or command as its owner names it, whatever the code calls it.
	Name string
	Line int
	// Hidden says that what is used is computed as the code runs. A hidden Command or Evaluates is
	// named for what runs it. Any other is something within Name, or anything if Name is empty.
	Hidden bool
	// Incidental says that only a rule which lists this very name concerns it, and no allowlist: it
	// is a method, a shell's builtin, or a guess at what a star import gave.
	Incidental bool
}

// A Run is other code that a source plainly runs: Code, or else the file at Path.
type Run struct {
	// Language is empty for what is run by its shebang.
	Language, Code, Path string
	Line                 int
	// Shares says that the code sees the names of the source that runs it.
	Shares bool
	// Written says that the source makes the file at Path, which so need not be an input file.
	Written bool
}

// An Alias is something that a global name may stand for.
type Alias struct {
	Name, For string
	Instance  bool `json:",omitempty"`
}

// A Report is all that an analysis found.
type Report struct {
	Uses    []Use
	Runs    []Run
	Aliases []Alias
	// Fault says why some or all of the source was not analysed. It is the predicate of a sentence
	// whose subject is the code, and may hold words from it.
	Fault     string
	FaultLine int

	lines map[Use]int
	runs  map[Run]int
}

const (
	// MaxName is the length at which a name is cut.
	MaxName = 256
	// So many lines are reported for one thing.
	maxLines = 5
)

// Add reports a use.
func (r *Report) Add(use Use) {
	use.Name = use.Name[:min(len(use.Name), MaxName)]
	thing := use
	thing.Line = 0
	if r.lines == nil {
		r.lines = map[Use]int{}
	}
	if r.lines[thing] < maxLines && r.lines[use] == 0 {
		r.lines[thing]++
		r.lines[use]++
		r.Uses = append(r.Uses, use)
	}
}

// AddRun reports other code that is run.
func (r *Report) AddRun(run Run) {
	thing := run
	thing.Line = 0
	if r.runs == nil {
		r.runs = map[Run]int{}
	}
	if r.runs[thing] == 0 || run.Path != "" && r.runs[thing] < maxLines {
		r.runs[thing]++
		r.Runs = append(r.Runs, run)
	}
}

// Size is about what a copy of the report takes in memory. The original may take far less, since
// its strings can share their bytes.
func (r *Report) Size() (size int) {
	const item = 48
	for _, use := range r.Uses {
		size += item + len(use.Name)
	}
	for _, run := range r.Runs {
		size += item + len(run.Code) + len(run.Path)
	}
	for _, alias := range r.Aliases {
		size += item + len(alias.Name) + len(alias.For)
	}
	return size + len(r.Fault)
}

// Renumber replaces the number of each line.
func (r *Report) Renumber(line func(int) int) {
	for i := range r.Uses {
		r.Uses[i].Line = line(r.Uses[i].Line)
	}
	for i := range r.Runs {
		r.Runs[i].Line = line(r.Runs[i].Line)
	}
	if r.FaultLine > 0 {
		r.FaultLine = line(r.FaultLine)
	}
}

// Fail reports a fault, unless one has been reported.
func (r *Report) Fail(line int, fault string) {
	if r.Fault == "" {
		r.FaultLine, r.Fault = line, fault
	}
}

// Enclosing yields a name and then each that it is within: a.b/c, a.b, a.
func Enclosing(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(name); end > 0 && yield(name[:end]); {
			end = strings.LastIndexAny(name[:end], "./")
		}
	}
}

// Within reports whether name is a member of owner, at any depth. Everything is within "".
func Within(name, owner string) bool {
	rest, found := strings.CutPrefix(name, owner)
	return owner == "" || found && rest != "" && (rest[0] == '.' || rest[0] == '/')
}
