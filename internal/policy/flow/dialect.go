package flow

import (
	"strings"

	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// A Role is what a function does that an analysis cares about.
type Role uint8

// The roles. A function's members share its role, unless they are listed with another.
const (
	Inert Role = iota + 1
	Deletes
	// Forks starts a process that runs no other program.
	Forks
	// RunsLine takes a shell's command line, or a list of a program and its arguments.
	RunsLine
	// RunsProgram takes a program, and then a list of its arguments.
	RunsProgram
	// RunsHidden runs a program that it is given in some other way.
	RunsHidden
	// RunsScript starts a process on a source file.
	RunsScript
	// Evaluates takes source, LoadsScript a source file, and LoadsHidden code in some other form.
	Evaluates
	LoadsScript
	LoadsHidden
	// Imports takes a module's name and returns the module.
	Imports
	// MakesImporter returns a function that Imports.
	MakesImporter
	// HoldsModules has the modules as its members.
	HoldsModules
	// Gets takes an object and the name of a member.
	Gets
	// Passes returns something that stands for its first argument.
	Passes
	// Globals returns the global namespace, or else its argument's.
	Globals
	// Interpreter is the path of the language's own interpreter.
	Interpreter
)

func (r Role) effect() facts.Kind {
	switch r {
	case Deletes:
		return facts.Deletes
	case Forks, RunsLine, RunsProgram, RunsHidden, RunsScript:
		return facts.Starts
	case Evaluates, LoadsScript, LoadsHidden:
		return facts.Evaluates
	}
	return 0
}

// A Dialect is what a Graph knows of one language's library.
type Dialect struct {
	// Language is its name, Command its interpreter's, and Importer that of its usual function that Imports.
	Language, Command, Importer string
	// Roles goes by full names. Methods is for members of objects that nothing is known of.
	Roles, Methods map[string]Role
	// Same gives the usual name of what has several.
	Same map[string]string
	// Members gives what a member so named is, whichever module has it. "." is that module itself.
	Members map[string]string
}

// Table turns lists of names into a map. In a list, "os: a b" stands for os.a and os.b.
func Table(lists map[Role][]string) map[string]Role {
	table := map[string]Role{}
	for role, groups := range lists {
		for _, group := range groups {
			owner := ""
			for name := range strings.FieldsSeq(group) {
				if module, isOwner := strings.CutSuffix(name, ":"); isOwner {
					owner = module + "."
				} else {
					table[owner+name] = role
				}
			}
		}
	}
	return table
}

// role also returns the name that has the role, which may enclose the one asked for.
func (d *Dialect) role(name string) (Role, string) {
	for enclosing := range facts.Enclosing(name) {
		if role, listed := d.Roles[enclosing]; listed {
			return role, enclosing
		}
	}
	return Inert, name
}

func (d *Dialect) usual(name string) string {
	if same, found := d.Same[name]; found {
		return same
	}
	return name
}

// member returns the full name of one of owner's members.
func (d *Dialect) member(owner, key string) string {
	switch same, found := d.Members[key]; {
	case same == ".":
		return owner
	case found:
		return same
	case owner == "":
		return d.usual(key)
	}
	return d.usual(owner + "." + key)
}

// Module returns the full name of a module, given the name that imports it.
func (d *Dialect) Module(imported string) string {
	name := ""
	for part := range strings.FieldsFuncSeq(strings.TrimPrefix(imported, "node:"), func(c rune) bool { return c == '.' || c == '/' }) {
		if name = d.member(name, part); len(name) > facts.MaxName {
			break
		}
	}
	return name
}
