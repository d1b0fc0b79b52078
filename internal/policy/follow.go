package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// follow takes up the code that a source runs, and adds to its report what cannot be taken up.
func (in *inspection) follow(s *source, report *facts.Report) error {
	shared := slices.Concat(s.inherited, report.Aliases)
	for i, run := range report.Runs {
		switch {
		case i == maxSources || len(in.sources) >= maxSources || s.depth == maxDepth:
			report.Fail(run.Line, "runs more code, or code more deeply within code, than can be analysed")
			return nil
		case run.Path != "":
			if found, err := in.followPath(run); err != nil {
				return err
			} else if !found && !run.Written {
				report.Uses = append(report.Uses, facts.Use{Kind: facts.Evaluates, Name: run.Path, Line: run.Line, Hidden: true})
			}
		default:
			inner := &source{language: run.Language, code: run.Code, parent: s, line: run.Line, depth: s.depth + 1}
			if inner.language == "" {
				inner.language = cmp.Or(languageByHead(run.Code), language.Bash.Name)
			}
			if run.Shares {
				inner.inherited = shared
			}
			in.sources = append(in.sources, inner)
		}
	}
	return nil
}

// followPath takes up every input file that a path could mean. The code may have changed folder, so
// only the last part of the path is compared.
func (in *inspection) followPath(run facts.Run) (found bool, err error) {
	in.indexFiles()
	name := path.Base(run.Path)
	found = name == in.sources[0].file && (run.Language == "" || run.Language == in.job.Language)
	if run.Language == language.JavaScript.Name {
		// These have been taken up by their extension, or are no code.
		found = found || in.modules[moduleName(name)] || in.byBase[name+".json"] != nil
	}
	files := in.byBase[name]
	if len(files) == 0 || in.followed[pathKey{name, run.Language}] {
		return found || len(files) > 0, nil
	}
	in.followed[pathKey{name, run.Language}] = true
	for _, file := range files {
		lang := run.Language
		if lang == language.JavaScript.Name && isModule(name) {
			continue
		} else if lang == "" {
			if lang, err = in.languageByShebang(file); err != nil {
				return false, err
			}
		}
		in.addFile(file, cmp.Or(lang, language.Bash.Name))
	}
	return true, nil
}

// A pathKey is a name by which code has run files in a language.
type pathKey struct{ name, language string }

func (in *inspection) indexFiles() {
	if in.byBase != nil {
		return
	}
	in.byBase, in.modules, in.followed = map[string][]*File{}, map[string]bool{}, map[pathKey]bool{}
	for i := range in.job.Files {
		file := &in.job.Files[i]
		base := path.Base(file.Path)
		in.byBase[base] = append(in.byBase[base], file)
		if !isModule(base) {
			continue
		}
		name := moduleName(base)
		if in.modules[name] = true; name == "index" {
			in.modules[path.Base(path.Dir(file.Path))], in.modules["."], in.modules[".."] = true, true, true
		}
	}
}

func isModule(file string) bool {
	lang := languageByName(file)
	return lang == language.JavaScript.Name || lang == language.TypeScript.Name
}

// moduleName drops a language's extension, since Node adds one, and esbuild takes a.ts for a.js.
func moduleName(name string) string {
	if languageByName(name) != "" {
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}
