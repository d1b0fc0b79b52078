package bash

import (
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// A syntaxOfOptions says which of a command's options take a value.
type syntaxOfOptions struct{ short, long string }

type option struct {
	// A letter, or a long name without its dashes.
	name  string
	value word
}

// read returns the options at the start of a command's arguments, and where the rest begins. It
// stops after one that is among last.
func (s syntaxOfOptions) read(c command, last string) (options []option, rest int) {
	for rest = 1; rest < len(c.words); rest++ {
		w := c.words[rest]
		if len(options) > 0 && among(options[len(options)-1].name, last) || len(w.text) < 2 || w.text[0] != '-' && w.text[0] != '+' {
			break
		} else if w.text == "--" {
			return options, rest + 1
		}
		if long, isLong := strings.CutPrefix(w.text, "--"); isLong {
			name, value, attached := strings.Cut(long, "=")
			if w.text = value; !attached && among(name, s.long) {
				rest++
				w = c.word(rest)
			}
			options = append(options, option{name, w})
			continue
		}
		for i := 1; i < len(w.text); i++ {
			letter := w.text[i : i+1]
			if !strings.Contains(s.short, letter) {
				options = append(options, option{name: letter})
				continue
			}
			if w.text = w.text[i+1:]; w.text == "" {
				rest++
				w = c.word(rest)
			}
			options = append(options, option{letter, w})
			break
		}
	}
	return options, rest
}

// A wrapper runs the command that follows its own options and operands.
type wrapper struct {
	syntaxOfOptions
	operands int
	// The options whose value is a command line, and those with which it runs nothing.
	script, idle string
	// Whether it gives the rest to a shell as one line, and whether its ways are too many to follow.
	joins, opaque bool
}

func wrapperNamed(name string) (wrapper, bool) {
	var w wrapper
	switch name {
	case "builtin", "busybox", "toybox", "nohup", "setsid", "unbuffer":
	case "command":
		w.idle = "v V"
	case "exec":
		w.short = "a"
	case "env":
		w.short, w.long, w.script = "uCSa", "unset chdir split-string argv0", "S split-string"
	case "sudo", "doas":
		w.short, w.long = "ugpCDhRrtTU", "user group prompt chdir host"
	case "nice", "ionice":
		w.short, w.long = "nc", "adjustment class classdata"
	case "time":
		w.short, w.long = "fo", "format output"
	case "stdbuf":
		w.short, w.long = "ioe", "input output error"
	case "timeout":
		w.short, w.long, w.operands = "ks", "kill-after signal", 1
	case "taskset", "chrt", "chroot":
		w.operands = 1
	case "flock":
		w.short, w.long, w.operands = "wE", "timeout wait conflict-exit-code", 1
	case "xargs":
		w.short, w.long = "aEdILnPs", "arg-file delimiter max-args max-procs max-chars"
	case "watch":
		w.short, w.long, w.joins = "nq", "interval equexit", true
	case "su", "runuser", "sg", "script", "parallel", "strace", "ltrace", "unshare", "nsenter", "setpriv", "prlimit", "at", "batch":
		w.opaque = true
	default:
		return w, false
	}
	return w, true
}

func (w *walker) unwrap(c command, wrapper wrapper) {
	options, rest := wrapper.read(c, wrapper.script)
	inner := c.from(rest + wrapper.operands)
	for among(c.name(), "env sudo") && (strings.Contains(inner.word(0).text, "=") || inner.word(0).text == "-") {
		inner = inner.from(1)
	}
	if c.name() == "xargs" {
		inner.input, inner.words = nil, append(slices.Clone(inner.words), word{expansion, false})
		if len(inner.words) == 1 {
			return // It runs echo.
		}
	}
	for _, o := range options {
		switch {
		case among(o.name, wrapper.idle):
			return
		case among(o.name, wrapper.script):
			inner.words, wrapper.joins = append([]word{o.value}, inner.words...), true
		case c.name() == "xargs" && among(o.name, "I i replace"):
			if o.value.text == "" {
				o.value.text = "{}"
			}
			inner.words = substituted(inner.words, o.value.text)
		}
	}
	switch {
	case wrapper.opaque:
		w.report.Add(facts.Use{Kind: facts.Command, Name: c.name(), Line: c.line, Hidden: true})
	case c.name() == "flock" && among(inner.word(0).text, "-c --command"):
		w.runCode(c, language.Bash.Name, inner.word(1))
	case wrapper.joins:
		w.runCode(c, language.Bash.Name, joined(inner.words))
	default:
		w.run(inner)
	}
}
