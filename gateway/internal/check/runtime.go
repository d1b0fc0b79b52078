package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	maxFlags     = 256
	maxFlagBytes = 16 << 10
)

// Runtimes are those that a job may ask for.
type Runtimes struct{ byName map[string]*fleetv1.Runtime }

// NewRuntimes takes the latest version of each runtime that a worker has offered. While the fleet
// is still forming, every built-in language is taken to be on its way.
func NewRuntimes(offered []*fleetv1.Runtime, forming bool) *Runtimes {
	r := &Runtimes{byName: map[string]*fleetv1.Runtime{}}
	if forming {
		for _, name := range language.Names() {
			l, _ := language.Named(name)
			interpreted := name == language.Python.Name || name == language.JavaScript.Name || name == language.Bash.Name
			r.byName[name] = &fleetv1.Runtime{Name: name, Language: name, Source: l.Source, Compiled: !interpreted}
		}
	}
	for _, runtime := range offered {
		r.byName[runtime.GetName()] = runtime
	}
	return r
}

// ownName gives a language's or a runtime's name as it is stored.
func ownName(given string) string {
	if l, builtIn := language.Named(given); builtIn {
		return l.Name
	}
	return strings.ToLower(strings.TrimSpace(given))
}

// Language finds a language by its name or an alias. A built-in one need not have been offered.
func (r *Runtimes) Language(given string) (string, error) {
	name := ownName(given)
	if _, builtIn := language.Named(name); builtIn || len(r.running(name)) > 0 {
		return name, nil
	}
	return "", r.unoffered("language", given)
}

// running lists the names of a language's runtimes.
func (r *Runtimes) running(lang string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.byName)), func(name string) bool { return r.byName[name].GetLanguage() != lang })
}

// choose reads the language and runtime fields of a job, or of its checker.
func (r *Runtimes) choose(prefix, givenLanguage, givenRuntime string) (*fleetv1.Runtime, error) {
	lang, name := ownName(givenLanguage), ownName(givenRuntime)
	runtime := r.byName[cmp.Or(name, lang)]
	switch {
	case runtime != nil && (lang == "" || lang == runtime.GetLanguage()):
		return runtime, nil
	case runtime != nil && name != "":
		return nil, Faultf(prefix+"language", "is %s, but the runtime %s runs %s; leave the language out, or choose another runtime",
			Quote(givenLanguage), name, runtime.GetLanguage())
	case name != "":
		return nil, r.unoffered(prefix+"runtime", givenRuntime)
	case lang == "":
		return nil, Faultf(prefix+"language", "is missing; give %s", r.choices())
	}
	others := r.running(lang)
	switch _, builtIn := language.Named(lang); {
	case builtIn || len(others) == 0:
		return nil, r.unoffered(prefix+"language", givenLanguage)
	case len(others) > 1:
		return nil, Faultf(prefix+"runtime", "is missing, and %s has several; give one of %s", lang, strings.Join(others, ", "))
	}
	return r.byName[others[0]], nil
}

func (r *Runtimes) unoffered(field, given string) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf("%s is unknown to every worker; give %s", Quote(given), r.choices()), Unoffered: true}
}

func (r *Runtimes) choices() string {
	var usual, others, parts []string
	for _, name := range slices.Sorted(maps.Keys(r.byName)) {
		if lang := r.byName[name].GetLanguage(); lang == name {
			usual = append(usual, name)
		} else {
			others = append(others, fmt.Sprintf("%s (%s)", name, lang))
		}
	}
	if len(usual) > 0 {
		parts = append(parts, "one of "+strings.Join(usual, ", "))
	}
	if len(others) > 0 {
		parts = append(parts, "as the runtime "+strings.Join(others, ", "))
	}
	return strings.Join(parts, ", or ")
}

func compile(options *sandqv1.CompileOptions, runtime *fleetv1.Runtime, job, ceiling *sandqv1.Limits) (*fleetv1.Compile, error) {
	flags := options.GetFlags()
	if !runtime.GetCompiled() {
		if len(flags) > 0 || options.GetLimits() != nil {
			return nil, Faultf("compile", "is set, but %s compiles nothing; leave it out", runtime.GetName())
		}
		return nil, nil //nolint:nilnil // As in a Spec.
	}
	if len(flags) > maxFlags {
		return nil, Faultf("compile.flags", "there are %d; give at most %d", len(flags), maxFlags)
	}
	total, err := arguments("compile.flags", flags)
	if err != nil {
		return nil, err
	}
	if total > maxFlagBytes {
		return nil, Faultf("compile.flags", "hold %d bytes; give at most %d KiB", total, maxFlagBytes>>10)
	}
	limits, err := partLimits("compile.limits.", options.GetLimits(), sandqv1.DefaultCompileLimits(), job, ceiling)
	return &fleetv1.Compile{Flags: flags, Limits: limits}, err
}
