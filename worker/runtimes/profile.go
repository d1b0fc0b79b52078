package runtimes

import (
	"cmp"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// A Profile names a set of preloaded modules. Its file in python/profiles has paragraphs of Python,
// each an import and whatever exercises it; one whose library is not installed is passed over.
type Profile string

// Each profile has what the ones before it have. A larger server takes longer to fork.
const (
	Bare Profile = "bare"
	Std  Profile = "std"
	Wide Profile = "wide"
	Data Profile = "data"
	Plot Profile = "plot"
)

var profiles = []Profile{Bare, Std, Wide, Data, Plot}

// servedBy gives, for a module, the place in profiles of the first one that helps to import it.
var servedBy = sync.OnceValue(func() map[string]int {
	places := map[string]int{}
	for _, p := range slices.Backward(profiles) {
		for name := range importedNames(p.source()) {
			places[name] = slices.Index(profiles, p)
		}
	}
	return places
})

// builtOn gives, for a library that no profile has, the one that it imports.
var builtOn = map[string]string{"scipy": "numpy", "sklearn": "numpy", "seaborn": "matplotlib"}

// ownProfiles are a runtime's own: each is Wide and a list of modules.
type ownProfiles map[Profile][]string

// best gives the one with the most of those imports that no other kind of profile has, if any has one.
func (own ownProfiles) best(source string) (best Profile) {
	if len(own) == 0 {
		return ""
	}
	wanted := map[string]bool{}
	for name := range importedNames(source) {
		_, served := servedBy()[name]
		wanted[name] = !served
	}
	most := 0
	for _, name := range slices.Sorted(maps.Keys(own)) {
		has := map[string]bool{}
		for _, module := range own[name] {
			if top, _, _ := strings.Cut(module, "."); wanted[top] {
				has[top] = true
			}
		}
		if len(has) > most {
			best, most = name, len(has)
		}
	}
	return best
}

func (p Profile) source() string { return pythonFile("profiles/" + string(p) + ".txt") }

// numerical tells that the profile has libraries which, once loaded, cannot be loaded again.
func (p Profile) numerical() bool { return p != "" && p != Bare && p != Std && p != Wide }

// importedNames gives the first name of each dotted word, on the lines that may import something.
func importedNames(source string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(source) {
			if !strings.Contains(line, "import ") {
				continue
			}
			for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n,;:", r) }) {
				if name, _, _ := strings.Cut(word, "."); name != "import" && !yield(name) {
					return
				}
			}
		}
	}
}

// Traits are the things about a Python job that decide how it can start.
type Traits struct {
	// Source is its code, and the Python files among its inputs. Unread tells that there is more.
	Source string
	Unread bool
	// Paths are those of its input files.
	Paths []string
	// Env holds NAME=value.
	Env      []string
	CPUs     int
	MemoryMB int
}

// Matching words and not syntax errs towards the slower start, which is always right.
var (
	// The interpreter and the C library read these as they start.
	startupVariables = strings.Fields("PYTHON LD_ LC_ LANG LOCPATH TZ HOME= SANDQ_FLUSH MALLOC_ GLIBC_ GCONV_ OPENSSL_")
	// With these a program sees that it was forked: its parent is out of sight, its /proc/self
	// holds the server's command line, and the server's code runs on after it. A NUL in a source
	// file gets an error of its own.
	forkTellers = strings.Fields("getppid /proc cmdline psutil settrace setprofile addaudithook sys.monitoring get_objects get_referrers \x00")
	// With these it changes what an import would do, or hides objects from the check at its exit.
	importChangers = []string{"meta_path", "path_hooks", "sys.path =", "sys.path=", "mock", "monkeypatch", "gc.freeze", `"pip"`, "'pip'", "pip install", "pip3 install"}
	// The numerical libraries read these as they are imported.
	importSettings = strings.Fields("NUMPY_ NPY_ OPENBLAS OMP_ MKL_ NUMEXPR PANDAS_ ARROW_ MPLBACKEND MPLCONFIGDIR MATPLOTLIB matplotlibrc XDG_ DISPLAY")
)

// MinWarmMemoryMB is the least that a forked child is sure to fit in before its job starts.
const MinWarmMemoryMB = 16

func (t Traits) wants(own ownProfiles) Profile {
	if t.Unread || t.MemoryMB < MinWarmMemoryMB || t.mentions(forkTellers...) || t.mentions(importChangers...) || slices.ContainsFunc(t.Env, isStartupVariable) {
		return ""
	}
	place := 0
	for name := range importedNames(t.Source) {
		place = max(place, servedBy()[cmp.Or(builtOn[name], name)])
	}
	profile := cmp.Or(own.best(t.Source), profiles[place])
	if !profile.numerical() {
		return profile
	}
	// A server's libraries have settled on one thread, and on their defaults.
	given := strings.Join(slices.Concat(t.Env, t.Paths), "\n")
	if t.CPUs > 1 || t.mentions("sys.modules[") || t.mentions(importSettings...) || containsAny(given, importSettings) {
		return Wide
	}
	return profile
}

func isStartupVariable(pair string) bool {
	return slices.ContainsFunc(startupVariables, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
}

func (t Traits) mentions(words ...string) bool { return containsAny(t.Source, words) }

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// replacesAny tells whether an input file would be imported in place of a preloaded package.
func (t Traits) replacesAny(packages string) bool {
	for _, file := range t.Paths {
		top, rest, _ := strings.Cut(file, "/")
		name, _, _ := strings.Cut(top, ".")
		importable := strings.HasPrefix(rest, "__init__.") || rest == "" && slices.Contains([]string{".py", ".pyc", ".so"}, path.Ext(top))
		if importable && slices.Contains(strings.Fields(packages), name) {
			return true
		}
	}
	return false
}
