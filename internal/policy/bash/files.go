package bash

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// runFile reports a file that a command runs. Without a language, its shebang decides.
func (w *walker) runFile(c command, lang string, file word) {
	switch texts := w.written[path.Base(file.text)]; {
	case !file.known || file.text == "":
		w.report.Add(facts.Use{Kind: facts.Evaluates, Name: c.name(), Line: c.line, Hidden: true})
	case isInstalled(path.Clean(file.text)):
	default:
		w.report.AddRun(facts.Run{Language: lang, Path: file.text, Line: c.line, Written: texts != nil})
		for _, text := range texts {
			if text.known {
				w.report.AddRun(facts.Run{Language: lang, Code: text.text, Line: c.line})
			} else {
				w.report.Add(facts.Use{Kind: facts.Evaluates, Name: file.text, Line: c.line, Hidden: true})
			}
		}
	}
}

func isInstalled(file string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(file, "/"), "/")
	return path.IsAbs(file) && among(top, "bin sbin usr opt etc")
}

// findWritten knows a file's text only where cat replaces it with a here-document.
func (n names) findWritten(script *syntax.File) map[string][]word {
	written := map[string][]word{}
	syntax.Walk(script, func(node syntax.Node) bool {
		s, ok := node.(*syntax.Stmt)
		if !ok {
			return true
		}
		for _, r := range s.Redirs {
			if r.Op != syntax.RdrOut && r.Op != syntax.AppOut {
				continue
			}
			var text word
			call, _ := s.Cmd.(*syntax.CallExpr)
			if in := n.input(s.Redirs); in != nil && !in.file && r.Op == syntax.RdrOut && r.N == nil &&
				call != nil && len(call.Args) == 1 && call.Args[0].Lit() == "cat" {
				text = in.word
			}
			name := path.Base(n.word(r.Word.Parts, false, 0).text)
			written[name] = append(written[name], text)
		}
		return true
	})
	return written
}
