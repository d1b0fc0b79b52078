package bash

import (
	"path"
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// A command is a simple command, or the part of one that a wrapper such as env runs.
type command struct {
	words []word
	line  int
	input *input
}

func (c command) word(i int) word {
	if i < len(c.words) {
		return c.words[i]
	}
	return word{}
}

func (c command) from(i int) command {
	c.words = c.words[min(i, len(c.words)):]
	return c
}

// name returns the command's name without its folder, or nothing if that is not known.
func (c command) name() string {
	if first := c.word(0); first.known {
		return path.Base(first.text)
	}
	return ""
}

func among(name, names string) bool {
	return name != "" && !strings.Contains(name, " ") && strings.Contains(" "+names+" ", " "+name+" ")
}

const (
	deleters = "rm rmdir unlink shred"
	// These leave a process running beside the script.
	detachers = "nohup setsid disown at batch crontab daemon start-stop-daemon systemd-run screen tmux"
	builtins  = ". : [ alias bg break builtin caller cd command compgen complete continue declare dirs disown echo enable eval exec " +
		"exit export false fg getopts hash help history jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly " +
		"return set shift shopt source test times trap true type typeset ulimit umask unalias unset wait"
)

// isSpecial reports whether a named check knows the command.
func isSpecial(name string) bool {
	_, wraps := wrapperNamed(name)
	return wraps || interpreterNamed(name) != nil || among(name, deleters) || among(name, detachers) || among(name, "eval source . find")
}

// run reports a command, and whatever it runs in turn.
func (w *walker) run(c command) {
	if len(c.words) == 0 {
		return
	}
	name, first := c.name(), c.words[0].text
	if name == "" {
		w.report.Add(facts.Use{Kind: facts.Command, Line: c.line, Hidden: true})
		return
	}
	w.report.Add(facts.Use{Kind: facts.Command, Name: name, Line: c.line, Incidental: among(first, builtins)})
	if among(name, deleters) {
		w.report.Add(facts.Use{Kind: facts.Deletes, Name: name, Line: c.line})
	} else if among(name, detachers) {
		w.report.Add(facts.Use{Kind: facts.Starts, Name: name, Line: c.line})
	}
	if strings.Contains(first, "/") {
		w.runFile(c, "", c.words[0])
	}
	if wrapper, ok := wrapperNamed(name); ok {
		w.unwrap(c, wrapper)
	} else if interpreter := interpreterNamed(name); interpreter != nil {
		w.interpret(c, interpreter)
	} else {
		w.runSpecial(c)
	}
}

// runSpecial covers the commands that run others in ways of their own.
func (w *walker) runSpecial(c command) {
	switch name := c.name(); name {
	case "eval":
		w.report.Add(facts.Use{Kind: facts.Evaluates, Name: name, Line: c.line})
		w.runCode(c, language.Bash.Name, joined(c.from(1).words))
	case "source", ".":
		w.runFile(c, language.Bash.Name, c.word(1))
	case "trap":
		if c.word(1).text == "--" {
			c.words = slices.Delete(slices.Clone(c.words), 1, 2)
		}
		if handler := c.word(1); len(c.words) > 2 && !strings.HasPrefix(handler.text, "-") {
			w.runCode(c, language.Bash.Name, handler)
		}
	case "alias":
		for _, definition := range c.from(1).words {
			if _, body, defines := strings.Cut(definition.text, "="); defines || !definition.known {
				w.runCode(c, language.Bash.Name, word{body + " " + expansion, definition.known})
			}
		}
	case "hash", "enable":
		if among(c.word(1).text, "-p -f") {
			w.report.Add(facts.Use{Kind: facts.Command, Name: name, Line: c.line, Hidden: true})
		}
	case "find":
		w.find(c)
	}
}

func (w *walker) find(c command) {
	for i := 1; i < len(c.words); i++ {
		if c.words[i].text == "-delete" {
			w.report.Add(facts.Use{Kind: facts.Deletes, Name: "find -delete", Line: c.line})
		} else if among(c.words[i].text, "-exec -execdir -ok -okdir") {
			start := i + 1
			for i < len(c.words) && !among(c.words[i].text, "; +") {
				i++
			}
			w.run(command{words: substituted(c.words[start:i], "{}"), line: c.line})
		}
	}
}

// substituted returns words in which a mark is replaced as they are run.
func substituted(words []word, mark string) []word {
	words = slices.Clone(words)
	for i, w := range words {
		if strings.Contains(w.text, mark) {
			words[i] = word{strings.ReplaceAll(w.text, mark, expansion), false}
		}
	}
	return words
}

func joined(words []word) word {
	texts, known := make([]string, len(words)), true
	for i, w := range words {
		texts[i], known = w.text, known && w.known
	}
	return word{strings.Join(texts, " "), known}
}

// runCode reports code that a command is given. Of a script with unknown parts, the rest is still read.
func (w *walker) runCode(c command, lang string, code word) {
	if code.known || lang == language.Bash.Name && code.text != expansion {
		w.report.AddRun(facts.Run{Language: lang, Code: code.text, Line: c.line})
	}
	if !code.known {
		w.report.Add(facts.Use{Kind: facts.Evaluates, Name: c.name(), Line: c.line, Hidden: true})
	}
}
