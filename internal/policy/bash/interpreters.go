package bash

import (
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// An interpreter runs code from an option, a file or its standard input.
type interpreter struct {
	syntaxOfOptions
	language string
	// The options whose value is code, those whose value is a module, and those with which it runs nothing.
	code, module, idle string
}

// LanguageOf returns the language that a program interprets, or nothing if it is not known to.
func LanguageOf(program string) string {
	if i := interpreterNamed(program); i != nil {
		return i.language
	}
	return ""
}

func interpreterNamed(name string) *interpreter {
	switch name = strings.TrimRight(name, "0123456789."); name {
	case "bash", "sh", "dash", "ash", "rbash":
		return &interpreter{syntaxOfOptions{"oO", "rcfile init-file"}, language.Bash.Name, "", "", "n version help"}
	case "python", "pypy":
		return &interpreter{syntaxOfOptions{"cmWX", "check-hash-based-pycs"}, language.Python.Name, "c", "m", "V h version help"}
	case "node", "nodejs":
		return &interpreter{
			syntaxOfOptions{"er", "eval print require import loader input-type"}, language.JavaScript.Name,
			"e eval print", "r require import loader", "v h c version help check test",
		}
	case "tsx", "ts-node":
		return &interpreter{syntaxOfOptions{"e", "eval"}, language.TypeScript.Name, "e eval", "", "v version"}
	case "perl", "ruby", "php", "lua", "tclsh", "zsh", "ksh", "fish", "csh", "tcsh", "Rscript", "deno", "bun":
		return &interpreter{syntaxOfOptions{"eEr", ""}, name, "e E r", "", "v version"}
	}
	return nil
}

func (w *walker) interpret(c command, i *interpreter) {
	last := ""
	if i.language == language.Python.Name {
		last = "c m"
	}
	options, rest := i.read(c, last)
	operand, fromInput, done := c.word(rest), rest >= len(c.words), false
	for _, o := range options {
		switch {
		case among(o.name, i.idle):
			return
		case among(o.name, i.code):
			w.runCode(c, i.language, o.value)
			done = true
		case among(o.name, i.module):
			w.load(c, i.language, o.value)
			done = done || o.name == "m"
		// These make code of the first operand.
		case o.name == "c" && i.language == language.Bash.Name, o.name == "p" && i.language == language.JavaScript.Name && !fromInput:
			w.runCode(c, i.language, operand)
			done = true
		case o.name == "s" && i.language == language.Bash.Name:
			fromInput = true
		}
	}
	switch {
	case done:
	case !fromInput && !among(operand.text, "- /dev/stdin"):
		w.runFile(c, i.language, operand)
	case c.input == nil:
		w.runCode(c, i.language, word{expansion, false})
	case c.input.file:
		w.runFile(c, i.language, c.input.word)
	default:
		w.runCode(c, i.language, c.input.word)
	}
}

// load reports a module that an option names as if code had imported it, so that the rules of that
// language apply.
func (w *walker) load(c command, lang string, module word) {
	switch {
	case !module.known || strings.ContainsAny(module.text, "\"\\\n"):
		w.report.Add(facts.Use{Kind: facts.Evaluates, Name: c.name(), Line: c.line, Hidden: true})
	case lang == language.Python.Name:
		w.runCode(c, lang, word{`__import__("` + module.text + `")`, true})
	default:
		w.runCode(c, lang, word{`import "` + module.text + `"`, true})
	}
}
