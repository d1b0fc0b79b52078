package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sandq-dev/sandq/internal/policy"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestAListMatchesWholeNamesAndWhatIsWithinThem(t *testing.T) {
	t.Parallel()
	p := parse(t, `rules: [{imports: [socket, urllib.request, "node:net"]}, {functions: [open, os.getenv, pathlib.Path.write_text, fs/promises, process.env]}, {commands: [curl, kill]}]`)
	expect(t, p, "python", map[string][]string{
		"imports 1": {
			"import socket", "from socket import *", "from urllib import request", "import urllib.request.a as b", "__import__('socket')",
			"exec('import socket')", "import urllib; urllib.request.urlopen(a)", "import sys; sys.modules['socket'].a()",
		},
		"functions 1":    {"open('a')", "from os import *; getenv('A')", "from pathlib import Path; Path('a').write_text('')"},
		"commands 1":     {"import os; os.system('ls | curl -d @- example.com')"},
		"unanalysable 1": {"__import__(a)", "eval(a)", "import os; getattr(os, a)", "import os; os.system(a)", "list(map(exec, a))"},
		"":               {"import socketserver, urllib.parse", "a.open()", "import math; getattr(math, a)", "socket = 1", "exec('a = 1')"},
	})
	expect(t, p, "javascript", map[string][]string{
		"imports 1":   {"require('net')", "import 'node:net'", "export * from 'net'"},
		"functions 1": {"a = process.env.A + 1", "if (process.env[a].length) b()", "require('fs').promises.open(a)", "import {open} from 'fs/promises'; open(a)"},
	})
	expect(t, p, "bash", map[string][]string{
		"commands 1": {"/usr/bin/curl a", "kill 1"},
		"imports 1":  {"python3 -m socket", "node -r net -e 1"},
		"":           {"echo curl", "curl() { :; }; curl"},
	})
}

func TestAnAllowlistMatchesOnlyWhatComesFromOutside(t *testing.T) {
	t.Parallel()
	p := parse(t, "rules: [{allowed_imports: [math, os]}, {allowed_functions: [print, getattr, math, os.path.join]}, {allowed_commands: [ls, env]}]")
	expect(t, p, "python", map[string][]string{
		"allowed_imports 1":   {"import json", "import mathx"},
		"allowed_functions 1": {"len(a)", "import os; os.getcwd()", "from os import *", "import os; print(os.getcwd)"},
		"unanalysable 1":      {"import os; getattr(os, a)"},
		"": {
			"from math import *; print(sqrt(pi))", "import os; m = os.path; m.join(a).upper()", "from . import helper",
			"def f(g): g(); raise ValueError(__name__)\nf(f)",
		},
	})
	expect(t, p, "bash", map[string][]string{
		"allowed_commands 1": {"cat a", "env cat a", "/bin/echo a"},
		"":                   {"cd a; echo $(ls); [ -f a ]; export A=1", "f() { g; }; g() { ls; }; f"},
	})
}

func TestCodeThatCannotBeReadMeetsTheGravestRuleThatItCouldBreak(t *testing.T) {
	t.Parallel()
	const rules = "rules: [{imports: a, action: flag}, {check: delete_files, action: approve}, {commands: b, languages: [bash]}]\n"
	for _, c := range []struct {
		policy, language, code string
		want                   sandqv1.Action
	}{
		{rules, "c", "int main() {}", sandqv1.Action_APPROVE},
		{rules, "cobol", "STOP RUN.", sandqv1.Action_APPROVE},
		{rules, "python", "def", sandqv1.Action_APPROVE},
		{rules, "bash", "if", sandqv1.Action_DENY},
		{rules + "unanalysable: flag", "bash", "if", sandqv1.Action_FLAG},
		{rules + "unanalysable: flag", "bash", "b\nif", sandqv1.Action_DENY},
		{rules + "unanalysable: flag", "python", "import os; os.remove(1)\ndef", sandqv1.Action_APPROVE},
		{rules + "unanalysable: deny", "c", "int main() {}", sandqv1.Action_DENY},
		{"rules: [{imports: a, languages: [python]}]\nunanalysable: deny", "c", "int main() {}", 0},
		{"rules: [{allowed_languages: [c]}]\nunanalysable: deny", "c", "int main() {}", 0},
		{"rules: [{imports: a}, {check: dynamic_evaluation, action: flag}]", "python", "eval(a)", sandqv1.Action_FLAG},
		{"rules: [{imports: a}, {check: dynamic_evaluation, action: flag}]", "python", "exec('import a')", sandqv1.Action_DENY},
		{"rules: [{check: endless_loops}]", "python", "eval(a)", 0},
	} {
		assert.Equal(t, c.want, check(t, parse(t, c.policy), job(c.language, c.code)).Action, "%+v", c)
	}
}

func TestLanguageRulesCoverTheCheckerToo(t *testing.T) {
	t.Parallel()
	p := parse(t, `rules: [{allowed_languages: [py, "Zig"]}, {check: every_job, languages: ["zig"], action: approve}]`)
	assert.Empty(t, places(check(t, p, job("python", "a"))))
	assert.Equal(t, "allowed_languages 0", places(check(t, p, job("go", "a"))))
	assert.Equal(t, "every_job 0", places(check(t, p, job("zig", "a"))))
	judged := job("python", "a")
	judged.Checker = &policy.Program{Language: "c", Code: "a"}
	assert.Equal(t, "allowed_languages checker:0", places(check(t, p, judged)))
}

func TestAFindingSaysWhatToDoInstead(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"check: delete_files":                         `"os.remove" deletes files. Leave them in place.`,
		"check: delete_files, action: flag":           `"os.remove" deletes files.`,
		"check: delete_files, message: Ask the user.": `"os.remove" deletes files. Ask the user.`,
		"allowed_imports: [math, json]":               `The code imports "os", which is not among those listed. Use only: json, math.`,
	} {
		found := check(t, parse(t, "rules: [{"+text+"}]"), job("python", "import os as o; o.remove('a')")).Findings
		if assert.Len(t, found, 1) {
			assert.Equal(t, want, found[0].GetReason())
		}
	}
}
