// Package loops owns the judgement that a loop cannot end. A walk of any language's tree tells a
// Tracker what it passes. In doubt, a loop can end.
package loops

import (
	"slices"

	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// Calls that end the program, or by whose exception a loop is commonly left.
var exits = []string{
	"exit", "quit", "_exit", "abort", "kill", "killpg", "raise_signal", "exec", "execv", "execvp", "execl", "execlp", "logout",
	"input", "next", "__next__", "anext", "send", "pop", "popleft", "popitem", "heappop", "get_nowait", "load", "assert",
}

// Names that tell of a thread, a process or a timer by which a loop is ended from outside.
var interrupters = []string{"daemon", "setDaemon", "terminate", "kill", "alarm", "setitimer"}

// Calls from which no handler expects an exception.
var harmless = []string{"print", "sleep", "log", "echo", "printf", "true", ":"}

// A Tracker follows the nesting of one source.
type Tracker struct {
	// Guarded is above zero where a failed call is expected, and so is a way out.
	Guarded int

	// The calls that are made where a failure is expected.
	tried       []string
	interrupted bool

	open      []*block
	loops     []*block
	functions []*block
}

// A block is a function, a loop, or something else that a break can leave.
type block struct {
	name             string
	function, isLoop bool
	line             int
	endless          func() bool
	// For a loop, the function that it is in.
	within string
	// What Guarded was as it began.
	guarded int
	calls   []string
	// Whether control can leave it: for a function, other than by returning.
	left bool
}

// Function begins a function. End ends it.
func (t *Tracker) Function(name string) {
	b := &block{name: name, function: true, guarded: t.Guarded}
	t.open, t.functions = append(t.open, b), append(t.functions, b)
}

// Loop begins a loop, or a switch. If endless is not nil, Report asks it whether the condition
// always holds.
func (t *Tracker) Loop(line int, endless func() bool) {
	b := &block{isLoop: true, line: line, endless: endless, guarded: t.Guarded}
	t.open = append(t.open, b)
	if endless != nil {
		for _, outer := range t.open {
			if outer.function {
				b.within = outer.name
			}
		}
		t.loops = append(t.loops, b)
	}
}

// Label begins a labelled statement.
func (t *Tracker) Label(name string) { t.open = append(t.open, &block{name: name}) }

// End ends whatever was last begun.
func (t *Tracker) End() { t.open = t.open[:len(t.open)-1] }

// Break leaves so many loops.
func (t *Tracker) Break(levels int) {
	t.leave(func(b *block) bool {
		if b.isLoop {
			levels--
		}
		return levels >= 0
	})
}

// Jump leaves the loops inside a label. A jump that continues the labelled loop does not leave that.
func (t *Tracker) Jump(label string, continues bool) {
	for i, b := range slices.Backward(t.open) {
		if b.name == label && !b.function {
			for _, inner := range t.open[i+1:] {
				inner.left = inner.left || !continues || !inner.isLoop
				continues = continues && !inner.isLoop
			}
			return
		}
	}
}

// Return leaves every loop of the function. So does a yield or an await, after which other code decides.
func (t *Tracker) Return() { t.leave(func(*block) bool { return true }) }

// Throw leaves every loop of the function, and those of its callers.
func (t *Tracker) Throw() {
	if function := t.leave(func(*block) bool { return true }); function != nil {
		function.left = true
	}
}

// leave marks blocks from the innermost outwards, and returns the function if it gets that far.
func (t *Tracker) leave(leaves func(*block) bool) *block {
	for _, b := range slices.Backward(t.open) {
		if b.function {
			return b
		} else if !leaves(b) {
			break
		}
		b.left = true
	}
	return nil
}

// Name notes the name of a member or of an argument.
func (t *Tracker) Name(name string) {
	t.interrupted = t.interrupted || slices.Contains(interrupters, name)
}

// Call notes a call, by the last part of its name.
func (t *Tracker) Call(name string) {
	if t.Name(name); t.Guarded > 0 && name != "" {
		t.tried = append(t.tried, name)
	}
	for _, b := range slices.Backward(t.open) {
		if b.function || b.endless != nil {
			b.calls = append(b.calls, name)
		}
		if b.function {
			return
		}
		b.left = b.left || b.guarded > 0 && !slices.Contains(harmless, name)
	}
}

// Report adds each loop that cannot end.
func (t *Tracker) Report(report *facts.Report) {
	mayFail := func(name string) bool { return !slices.Contains(harmless, name) }
	t.loops = slices.DeleteFunc(t.loops, func(b *block) bool {
		return b.left || !b.endless() || slices.Contains(t.tried, b.within) && slices.ContainsFunc(b.calls, mayFail)
	})
	if len(t.loops) == 0 || t.interrupted {
		return
	}
	callers := map[string][]string{}
	pending := slices.Clone(exits)
	for _, function := range t.functions {
		if function.left {
			pending = append(pending, function.name)
		}
		for _, called := range function.calls {
			callers[called] = append(callers[called], function.name)
		}
	}
	exiting := map[string]bool{"": true}
	for i := 0; i < len(pending); i++ {
		if name := pending[i]; !exiting[name] {
			exiting[name] = true
			pending = append(pending, callers[name]...)
		}
	}
	for _, loop := range t.loops {
		if !slices.ContainsFunc(loop.calls, func(name string) bool { return exiting[name] }) {
			report.Add(facts.Use{Kind: facts.EndlessLoop, Line: loop.line})
		}
	}
}
