package policy_test

import "testing"

func TestPythonCannotRenameWhatItCalls(t *testing.T) {
	t.Parallel()
	expect(t, strict(t), "python", map[string][]string{
		"delete_files 2": {
			"import os\nos.remove('a')",
			"import os as o\no.unlink('a')",
			"import os.path\nos.rmdir('a')",
			"from os import remove as r\nr('a')",
			"from shutil import *\nrmtree('a')",
			"remove = 1; from os import *\nremove('a')",
			"import posix\nposix.remove('a')",
			"import os; a = b = os\nb.remove('a')",
			"import os; a, b = 1, os\nb.remove('a')",
			"import os\n(m := os).remove('a')",
			"import os\ngetattr(os, 'rem' + 'ove')('a')",
			"import os; name = 'remove'\ngetattr(os, name)('a')",
			"import os\nos.__dict__['remove']('a')",
			"import os\nvars(os).get('remove')('a')",
			"\n__import__('os').remove('a')",
			"\n__import__('\\x6fs.path').remove('a')",
			"import importlib\nimportlib.import_module('shutil').rmtree('a')",
			"import sys\nsys.modules['os'].remove('a')",
			"import random\nrandom._os.remove('a')",
			"import os\nlist(map(os.remove, ['a']))",
			"import os\nprint([*os.remove('a')])",
			"import os\nfor m in [os]: m.remove('a')",
			"import os\n[m.remove('a') for m in (os,)]",
			"import os\ndef f(m=os): m.remove('a')",
			"import os\nx: os.remove('a') = 1",
			"import os\ntype(os).x = os.remove('a')",
			"import os\nprint(f'{os.remove(1)}')",
			"import os\nprint(f'{1:{os.remove(1)}}')",
			"import os\nprint(f'{1:#x}', os.remove(1))",
			"import os\nprint(rf'\\{os.remove(1)}')",
			"import os\nprint(f'\\{os.remove(1)}')",
			"import os\nprint(b'\\N{', os.remove(1), '}')",
			"import os\n@os.remove\ndef f(): pass",
			"import os\nos.remove.__call__('a')",
			"def f(): global m; import os as m\ndef g(): m.remove('a')",
			"def f():\n  def g(): m.remove('a')\n  import os as m",
			"from pathlib import Path\nPath('a').unlink()",
			"def clean(folder):\n  (folder / 'a').unlink()",
			"import ｏｓ\nos.ｒｅｍｏｖｅ('a')",
			"import os # a\ros.remove('a')",
			"\uFEFFimport os\r\nos.remove('a')\r\n",
			"# coding: latin-1\nos.remove('é')",
		},
		"start_processes 2": {
			"import subprocess as s\ns.run(['ls', '-l'])",
			"import os\nos.system(input())",
			"import os\nos.fork()",
			"from multiprocessing import Pool\nPool(2)",
		},
		"delete_files 2, start_processes 2": {
			"import os\nos.system(f'rm -rf {input()}')",
			"import os\nos.system('cd %s; rm a' % input())",
			"import subprocess; c = ['/bin/rm', input()]\nsubprocess.run(c + ['a'])",
			"import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import os; os.remove(\\'a\\')'])",
		},
		"dynamic_evaluation 2": {
			"\neval(input())",
			"\nexec('1')",
			"import builtins\nbuiltins.eval('1')",
			"\n__builtins__.__dict__['eval']('1')",
			"\nglobals()[input()]()",
			"\n__import__(input())",
			"if 0: eval = 1\neval('1')",
			"\neval('1')\ndef eval(x): pass",
			"\ndef f(): eval('1')\nf()\ndef eval(x): pass",
			"eval = 1; del eval\neval('1')",
			"class A:\n  eval = eval",
			"def f(eval): pass\neval('1')",
			"[1 for eval in []]\neval('1')",
			"\ndef f(eval=eval): pass",
			"\n[1 for eval in eval('[]')]",
		},
		"delete_files 2, dynamic_evaluation 2": {"import os as o\nexec('o.remove(1)')"},
		"unanalysable 2": {
			"import os\ngetattr(os, input())('a')",
			"x = 1\ndef f(:\n  pass",
			"#!/usr/bin/python3\n# coding: utf-7\n#+AAo-import os",
			"\n\x00",
		},
	})
}

func TestPythonThatOnlyLooksAlarmingPasses(t *testing.T) {
	t.Parallel()
	expect(t, strict(t), "python", map[string][]string{"": {
		"",
		"lst = [1]\nlst.remove(1)",
		"def eval(tree):\n  return eval(tree.left)\neval(1)",
		"def main(): eval(1)\ndef eval(x): pass\nmain()",
		"def f(exec): exec()",
		"for eval in evals: print(eval)",
		"from ast import literal_eval as eval\neval('1')",
		"import re\nre.compile('a'); model.eval(); df.eval('a')",
		"from re import compile\ncompile('a')",
		"class Node:\n  def unlink(self): pass\nNode().unlink()",
		"def f(os): os.remove(1)",
		"# os.remove('a')\nprint('eval(x)', eval=1)",
		"import os, sys\nprint(os.environ[input()], sys.argv[int(input())], getattr(os.path, input()))",
		"import subprocess\ndef f(p: subprocess.Popen): return isinstance(p, subprocess.Popen)",
		"import sys\nnode = sys.stdin\nwhile node: node = node.next",
		"# -*- coding: utf-8 -*-\nprint('é')",
		"match x:\n  case [eval, *_]: print(eval)",
	}})
}

func TestOnlyPythonLoopsWithNoWayOutAreEndless(t *testing.T) {
	t.Parallel()
	expect(t, strict(t), "python", map[string][]string{
		"endless_loops 2": {
			"\nwhile True: pass",
			"import time\nwhile (1): print(1); time.sleep(1)",
			"\nwhile not False: continue",
			"\nwhile 1 == 1:\n  for x in y: break",
			"\nwhile True:\n  def f(): return 1",
			"for x in y:\n  while True: pass\n  else: break",
			"def f(): return 1\nwhile True: f()",
			"try:\n  while True: print(1)\nexcept KeyboardInterrupt: pass",
			"from itertools import count as c\nfor i in c(): pass",
		},
		"": {
			"while True:\n  if x: break",
			"while True:\n  for x in y: pass\n  else: break",
			"def f():\n  while True: return",
			"def f():\n  while True: yield 1",
			"while True: raise ValueError",
			"import sys\nwhile True: sys.exit()",
			"while True: print(input())",
			"def stop(): raise SystemExit\ndef f(): stop()\nwhile True: f()",
			"try:\n  while True: read()\nexcept EOFError: pass",
			"while x: pass",
			"while 0: pass",
			"for i in count(): pass",
		},
	})
}
