package policy_test

import "testing"

// TypeScript always goes through esbuild, and plain JavaScript does not, so this compares the two.
func TestJavaScriptCannotRenameWhatItCalls(t *testing.T) {
	t.Parallel()
	for _, language := range []string{"javascript", "typescript"} {
		expect(t, strict(t), language, map[string][]string{
			"delete_files 2": {
				"const fs = require('fs')\nfs.rm('a')",
				"const f = require('node:fs/promises')\nf.rm('a')",
				"import f from 'node:fs'\nf.promises.rm('a')",
				"import * as f from 'fs'\nf['r' + 'm']('a')",
				"import {rm as r} from 'fs'\nr('a')",
				"\nexport {rm} from 'fs'",
				"const {promises: p} = require(`fs`)\np.rm('a')",
				"let p; ({promises: p} = require('fs'))\np?.rm('a')",
				"const f = require('f\\s')\nf['r\\m']('a')",
				"const f = require('fs') /* f.rm */ // f.rm\nf.rm('a')",
				"const f = require('fs')\r\r\n// \u2028f.rm('a')",
				"const f = require('fs') <!-- `\nf.rm('a') // `",
				"const {rm} = require('fs')\nrm('a')",
				"import {rm} from 'fs'\nexport {rm as r}",
				"const [f] = await Promise.all([import('fs')])\nf.rm('a')",
				"const r = require\nr('fs').rm('a')",
				"var require\nrequire('fs').rm('a')",
				"const f = await import('fs')\nf.default.rm('a')",
				"import('fs').then(f =>\nf.rm('a'))",
				"import {createRequire as c} from 'module'\nc(import.meta.url)('fs').rm('a')",
				"\nglobalThis.process.mainModule.require('fs').rm('a')",
				"\nReflect.get(require('fs'), 'rm')('a')",
				"const f = {...require('fs')}\nf.rm.call(f, 'a')",
				"/* é😀 rm */ const s = '😀😀😀', f = require('fs');\nf.\\u0072m('a');\ns",
				"function clean(f) {\n  f.unlinkSync('a') }",
				"class A { static {\n require('fs').rm('a') } }",
				"\nconsole.log(`${require('fs').rm('a')}`)",
			},
			"start_processes 2":                 {"const cp = require('child_process')\ncp.spawn('ls', ['-l'])"},
			"delete_files 2, start_processes 2": {"\nrequire('child_process').execSync(`rm ${x}`)", "\nrequire('child_process').spawn('env', ['rm', x])"},
			"dynamic_evaluation 2": {
				"let x\neval(x)",
				"let x;\n(0, eval)(x)",
				"\nglobalThis['ev' + 'al']('1')",
				"\n\\u0065val('1')",
				"\nnew Function('return 1')",
				"let x;\n(() => {}).constructor(x)()",
				"\n''.constructor.constructor('1')()",
				"\nrequire('vm').runInThisContext('1')",
				"\nrequire(process.argv[2])",
				"\nimport('data:text/javascript,1')",
				"\nrequire('./written.js')",
				"function f(require) {}\nglobal[name]()",
			},
			"unanalysable 2": {"let x\nlet = = 1", "const fs = require('fs')\nfs[name]('a')", "import fs from 'fs'\nfs[name].call(fs)"},
			"endless_loops 2": {
				"let i = 0\nwhile (true) i++",
				"let i\nfor (;;) { switch (i) { case 1: break } }",
				"let i\ndo { [1].map(() => { return 1 }) } while (!0)",
				"let i\nouter: while (1) { for (const x of y) continue outer }",
			},
			"": {
				"const list = []; list.rm(1); /a/.exec('a')",
				"function f(require) { require('fs').rm() }",
				"const fs = {rm() {}}; fs.rm()",
				"class List { unlink() {} }; new List().unlink()",
				"if (require.main === module && typeof require === 'function' && f instanceof Function) Function.prototype.call.call(f)",
				"// eval(x)\nconsole.log('eval(x)', process.argv[i], process.env[name])",
				"const names = ['version', 'arch']; for (const name of names) console.log(process[name])",
				"console.log((async () => {}).constructor.name)",
				"async function poll() { while (true) await tick() }",
				"while (true) { if (x) break }",
				"outer: for (;;) { for (;;) break outer }",
				"outer: for (const x of y) { for (;;) continue outer }",
				"function* f() { while (true) yield 1 }",
				"const stop = () => process.exit(); while (true) stop()",
				"#!/usr/bin/env node\nif (x) return",
				"class A { #a = 1; static b; get c() { return this.#a ?? 1n } }; for await (const x of y) ; const [a, , ...b] = c",
			},
		})
	}
}

func TestTypesDoNotMoveOrMakeFindings(t *testing.T) {
	t.Parallel()
	expect(t, strict(t), "typescript", map[string][]string{
		"delete_files 5": {"interface A {\n  a: number\n}\nimport f = require('fs');\n(f as any).rm<string>('a')"},
		"":               {"function f(g: Function): typeof eval | null { return null }\nenum E { A }\n@d class B { constructor(private a: number) {} }"},
	})
}
