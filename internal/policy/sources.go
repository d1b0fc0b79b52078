package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/bash"
	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// A source is some code, with where its findings are to be shown.
type source struct {
	language string
	// Its text, or else the input file that holds it.
	code  string
	input *File
	// Its findings are in file. If testsFrom is set, the lines from that one on are the test code's.
	file      string
	testsFrom int
	// For code in a string: the source that has the string, and its line there.
	parent *source
	line   int
	depth  int

	inherited []facts.Alias
}

// place returns where one of the source's lines is in the job.
func (s *source) place(line int) (string, int) {
	switch {
	case s.parent != nil:
		return s.parent.place(s.line)
	case s.testsFrom > 0 && line >= s.testsFrom:
		return testCodeFile, line - s.testsFrom + 1
	}
	return s.file, line
}

// fallsUnder goes by the source's language, and for code in a string also by the one around it.
func (s *source) fallsUnder(r *rule) bool {
	return r.readsCode() && (r.appliesTo(s.language) || s.parent != nil && s.parent.fallsUnder(r))
}

// A sourceKey tells whether a file has been taken up in a language.
type sourceKey struct {
	input    *File
	language string
}

// The language of what an interpreter loads but no parser reads.
const compiled = "compiled code"

func (in *inspection) addInputFiles() error {
	for i := range in.job.Files {
		file := &in.job.Files[i]
		lang := languageByName(file.Path)
		if lang == "" && path.Ext(file.Path) == "" {
			var err error
			if lang, err = in.languageByShebang(file); err != nil {
				return err
			}
		}
		if lang != "" {
			in.addFile(file, lang)
		}
	}
	return nil
}

func (in *inspection) addFile(file *File, lang string) {
	if key := (sourceKey{file, lang}); !in.seen[key] {
		in.seen[key] = true
		in.sources = append(in.sources, &source{language: lang, input: file, file: file.Path})
	}
}

func languageByName(file string) string {
	if lang, ok := language.OfFile(file); ok {
		return lang.Name
	}
	if slices.Contains([]string{".pyc", ".so", ".node"}, path.Ext(file)) {
		return compiled
	}
	return ""
}

func (in *inspection) languageByShebang(file *File) (string, error) {
	if _, read := in.shebangs[file]; !read {
		// The kernel reads no more.
		head, err := file.Read(256)
		if err != nil {
			return "", err
		}
		in.shebangs[file] = languageByHead(string(head))
	}
	return in.shebangs[file], nil
}

func languageByHead(head string) string {
	if strings.HasPrefix(head, "\x7fELF") {
		return compiled
	}
	line, _, _ := strings.Cut(head, "\n")
	line, found := strings.CutPrefix(line, "#!")
	if !found {
		return ""
	}
	for word := range strings.FieldsSeq(line) {
		program := path.Base(word)
		if lang := bash.LanguageOf(program); lang != "" {
			return lang
		} else if program != "env" && !strings.HasPrefix(word, "-") {
			return program
		}
	}
	return ""
}
