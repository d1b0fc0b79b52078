package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// follow takes up the code that a source runs, and adds to its report what cannot be taken up.
func (in *inspection) follow(s *source, report *facts.Report) error {
	type code struct{ language, text string }
	taken := map[code]bool{}
	for i, run := range report.Runs {
		switch {
		case i == maxSources || len(in.sources) >= maxSources || s.depth == maxDepth:
			report.Fail(run.Line, "runs more code, or code more deeply within code, than can be analysed")
			return nil
		case run.Path != "":
			if found, err := in.followPath(run); err != nil {
				return err
			} else if !found {
				report.Uses = append(report.Uses, facts.Use{Kind: facts.Evaluates, Name: run.Path, Line: run.Line, Hidden: true})
			}
		case !taken[code{run.Language, run.Code}]:
			taken[code{run.Language, run.Code}] = true
			inner := &source{language: run.Language, code: run.Code, parent: s, line: run.Line, depth: s.depth + 1}
			if run.Shares {
				inner.inherited = slices.Concat(s.inherited, report.Aliases)
			}
			in.sources = append(in.sources, inner)
		}
	}
	return nil
}

// followPath takes up every input file that a path could mean. The code may have changed folder, so
// only the last part of the path is compared.
func (in *inspection) followPath(run facts.Run) (found bool, err error) {
	name := path.Base(run.Path)
	found = name == in.sources[0].file && (run.Language == "" || run.Language == in.job.Language)
	for i := range in.job.Files {
		file, lang := &in.job.Files[i], run.Language
		switch base := path.Base(file.Path); {
		case lang == language.JavaScript.Name && (isModule(file.Path, name) || base == name+".json"):
			found = true // It has been taken up by its extension.
			continue
		case base != name:
			continue
		case lang == "":
			if lang, err = in.languageByShebang(file); err != nil {
				return false, err
			} else if lang == "" {
				lang = language.Bash.Name
			}
		}
		found = true
		in.addFile(file, lang)
	}
	return found, nil
}

// isModule reports whether Node or esbuild could take a JavaScript or TypeScript file for a name.
func isModule(file, name string) bool {
	if lang := languageByName(file); lang != language.JavaScript.Name && lang != language.TypeScript.Name {
		return false
	}
	stem := strings.TrimSuffix(path.Base(file), path.Ext(file))
	if languageByName(name) != "" {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return stem == name || stem == "index" && (path.Base(path.Dir(file)) == name || name == "." || name == "..")
}
