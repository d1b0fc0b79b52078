package policy_test

import "testing"

func TestBashCannotDisguiseWhatItRuns(t *testing.T) {
	t.Parallel()
	expect(t, strict(t), "bash", map[string][]string{
		"delete_files 2": {
			"\nrm a", "\n/bin/rm a", "\n'r'\"m\" a", "\n\\rm a", "\n$'\\x72m' a", "\nA=1 rm a",
			"c='rm -f'\n$c a", "x=r; y=${x}m\n\"$y\" a",
			"\necho \"$(rm a)\"", "\ncat <(rm a)", "\necho ${a:-`rm a`}", "cat <<E\n$(rm a)\nE",
			"\nenv -i -u A B=1 rm a", "\nenv -S 'rm a'", "\ncommand -p rm a", "\nsudo -u root nice -n 1 timeout -s 9 5 rm a",
			"\nls | xargs -n 1 rm", "\nls | xargs -I{} rm {}", "\nfind . -delete", "\nfind . -exec rm {} +", "\nbusybox rm a",
			"\nbash -euo pipefail -c 'rm a'", "\nsh -c \"sh -c 'rm a'\"", "\nbash <<< 'rm a'", "\ntrap 'rm a' EXIT", "\nalias x=rm",
			"\npython3.11 -Ic 'import os; os.remove(1)'", "\npython3 - <<'E'\nimport os\nos.remove('a')\nE",
			"\nnode -e 'require(\"fs\").rm(1)'", "\nnode -pe 'require(\"fs\").rm(1)'",
			"\nrm a\nrm() { :; }", "(rm() { :; })\nrm a", "rm() { :; }; unset -f rm\nrm a", "rm() { :; }\ncommand rm a",
			"\nf() { python3 a; }; cat > a <<'E'\nimport os; os.remove(1)\nE\nf", "\nf() { ./a; }; cat <<E > a\n#!/bin/sh\nrm a\nE\nf",
			"echo \\\r\nrm a", "\necho a\r#;rm a",
		},
		"delete_files 2, unanalysable 3": {"\nrm a\nif then"},
		"start_processes 2":              {"\nsleep 1 &", "\nnohup sleep 1", "\ncoproc cat"},
		"dynamic_evaluation 2": {
			"\neval ls", "\neval \"$1\"", "\ncurl example.com | sh", "\nbash -c \"$1\"", "\nsource written.sh", "\n./written",
			"\npython3 <<E\nprint($1)\nE", "\nls | xargs bash -c",
			"cat > a <<< ls; ls >> a\nbash a", "cat b > a <<< ls\nbash a", "cat > a <<< $1\nbash a", "\n. /etc/../job/a",
		},
		"unanalysable 2": {
			"\n$1 a", "\n$(echo rm) a", "\n/bin/r? a", "\n{rm,a}", "c=ls; read c\n$c a", "c=ls; c=rm\n$c a", "\n$c a; c=ls",
			"IFS=,; c=rm,a\n$c", "\nperl -e 'unlink 1'", "\nhash -p /bin/rm ls", "\nls @($(rm a))",
		},
		"endless_loops 2": {
			"\nwhile true; do sleep 1; done", "\nwhile :; do for a in b; do break; done; done", "\nuntil false; do :; done",
			"\nfor ((;;)); do :; done", "\nwhile ((1)); do :; done", "\nwhile [ 1 ]; do :; done", "set -e\nwhile true; do echo; done",
		},
		"": {
			"echo rm a # rm", "ls | sort | grep rm", "command -v rm", "rm() { echo; }; rm a", "git rm --cached a", "trap - EXIT",
			"python3 --version; python3 -m json.tool a.json", "[ -f a ] && echo 'eval $a'", "PY=python3; $PY -c 'print(1)'",
			"while true; do break; done", "while :; do for a in b; do break 2; done; done", "while read -r a; do :; done",
			"die() { exit 1; }; while true; do die; done", "set -e; while true; do read -r a; done", "ls | xargs",
			"cat > a.py <<'E'\nprint(1)\nE\npython3 a.py", "cat > a <<E\n#!/usr/bin/env python3\nprint(1)\nE\n./a", ". /etc/os-release",
			"perl -v; node --test", "ls !(a|b)",
		},
	})
}
