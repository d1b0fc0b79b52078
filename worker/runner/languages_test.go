package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func flags(words ...string) option {
	return func(s *fleetv1.Spec) { s.Compile = &fleetv1.Compile{Flags: words} }
}

func memory(mb int32) option { return limits(&sandqv1.Limits{MemoryMb: mb}) }

func TestProgramsAsModelsWriteThemRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec *fleetv1.Spec
		want string
	}{
		"C with libm, threads and other sources": {spec("c", `
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include "included.c"
int apart(void), named(void);
void *work(void *x) { printf("%.1f %d %d %d %s\n", cbrt(*(double *)x), apart(), named(), included(), WORD); return 0; }
int main(int n, char **words) { double x = 27 * n; pthread_t t; pthread_create(&t, 0, work, &x); pthread_join(t, 0); }`,
			file("my lib/-apart.c", "int apart(void) { return 1; }"), file("named.c", "int named(void) { return 2; }"),
			file("included.c", "int included(void) { return 3; }"), file("program.c", "int main(void) { return 9; }"),
			flags(`-DWORD="é $HOME"`, "named.c")), "3.0 1 2 3 é $HOME\n"},

		"C++ of a later standard, with C": {spec("cpp", `
#include <cstdio>
#include <string_view>
extern "C" int old();
int main() { std::printf("%d %d\n", std::string_view("ab").starts_with("a"), old()); }`,
			file("old.c", "int old(void) { int new = 4; return new; }")), "1 4\n"},

		"TypeScript with imports": {spec("typescript", `
import * as fs from "fs";
import { twice } from "./lib/twice";
enum Kind { A = 1 }
if (require.main === module) console.log(fs.readFileSync(0, "utf8"), twice(Kind.A), require("path").basename(__dirname), process.argv[2]);`,
			file("lib/twice.ts", "export const twice = (n: number): number => 2 * n;"), stdin("日本"), args("--x")), "日本 2 job --x\n"},

		"TypeScript with top-level await": {spec("typescript", `
import { setTimeout } from "node:timers/promises";
const n: number = await setTimeout(1, 5);
if (require.main === module) console.log(n, require("os").EOL.length);`), "5 1\n"},

		"TypeScript with a module of its own": {spec("typescript", "const module = await 1; console.log(module);"), "1\n"},

		"Go of one file": {spec("go", `package main
import ("fmt"; "os"; "runtime"; "runtime/debug")
func main() { fmt.Println(os.Args[1], runtime.GOMAXPROCS(0), debug.SetMemoryLimit(-1)>>20) }`, args("é"), memory(128)), "é 1 112\n"},

		"Go without go.mod": {spec("go", "package main\nfunc main() { print(); say() }",
			file("say.go", "package main\nimport \"os\"\nfunc say() { os.Stdout.WriteString(\"said\") }"), file("say_test.go", "broken")), "said"},

		"Go module": {spec("go", "package main\nimport (\"os\"; \"example/words\")\nfunc main() { os.Stdout.WriteString(words.Hi) }",
			file("go.mod", "module example\ngo 1.18\n"), file("words/words.go", "package words\nconst Hi = \"hi\"")), "hi"},

		"Java with a package and its own class name": {spec("java", "\ufeff"+`package com.example;
class Helper { static String name = "main"; }
  public class Größe { public static void main(String[] words) {
    byte[] most = new byte[150 << 20];
    System.out.println(new java.util.Scanner(System.in).nextLine().length() + " ✓ " + words[0] + lib.Other.n + Runtime.getRuntime().availableProcessors());
} }`, file("lib/Other.java", "package lib; public class Other { public static int n = 7; public static void main(String[] a) {} }"),
			stdin("日本\n"), args("@é"), memory(256)), "2 ✓ @é71\n"},

		"Java whose main is not in its public class": {spec("java", `public class Solution { int n = 3; }
class Test { public static void main(String... a) throws Exception { System.out.print(new Solution().n + " " + java.security.MessageDigest.getInstance("MD5").getDigestLength()); } }`), "3 16"},

		"Rust with a module and its own flags": {spec("rust", `mod other; fn main() { print!("{}", other::N); }`,
			file("other.rs", "pub const N: u8 = 8;"), flags("-O", "--edition=2018")), "8"},

		"AddressSanitizer": {spec("c", "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { free(malloc(1)); puts(\"clean\"); }",
			flags("-fsanitize=address,undefined"), env("ASAN_OPTIONS=halt_on_error=1")), "clean\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outcome := run(t, c.spec)
			assert.Equal(t, ending{Stdout: c.want}, endingOf(outcome), "%s: %s", outcome.GetMessage(), outcome.GetCompilation().GetOutput())
			assert.Positive(t, outcome.GetCompilation().GetCpuTime().AsDuration())
		})
	}
}

func TestFailureOfACompiledProgramIsToldAsItsOwn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec   *fleetv1.Spec
		state  sandqv1.State
		stderr string
	}{
		"TypeScript's line": {spec("typescript", "interface A {\n}\n\nfunction f(): A { throw new Error('x'); }\nf();"), sandqv1.State_FAILED, "at f (/job/main.ts:4:"},
		"Go's line":         {spec("go", "package main\n\nfunc main() { panic(1) }"), sandqv1.State_FAILED, "/job/main.go:3"},
		"Rust's overflow":   {spec("rust", "fn main() { print!(\"{}\", std::env::args().count() - 2); }"), sandqv1.State_FAILED, "subtract with overflow"},
		"Java's heap": {spec("java", "class A { public static void main(String[] a) { var b = new byte[200 << 20]; } }", memory(128)),
			sandqv1.State_MEMORY_EXCEEDED, "OutOfMemoryError"},
		"a bad write": {spec("c", "#include <stdlib.h>\nint main(int n, char **w) { volatile char *p = malloc(1); p[n] = 1; }", flags("-fsanitize=address", "-g")),
			sandqv1.State_FAILED, "heap-buffer-overflow /job/main.c:2"},
		"a race": {spec("c", `#include <pthread.h>
#include <unistd.h>
int n; void *f(void *x) { n++; return 0; }
int main(void) { pthread_t t; pthread_create(&t, 0, f, 0); usleep(200000); n++; pthread_join(t, 0); }`, flags("-fsanitize=thread")),
			sandqv1.State_FAILED, "data race"},
		"nothing built":  {spec("c", "int main(void) {}", flags("-fsyntax-only")), sandqv1.State_FAILED, "main: no such file"},
		"no program":     {spec("c", "int main(void) {}", flags("-c")), sandqv1.State_FAILED, "main: permission denied"},
		"no such loader": {spec("c", "int main(void) {}", flags("-Wl,--dynamic-linker=/none")), sandqv1.State_FAILED, "main: no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outcome := run(t, c.spec)
			assert.Equal(t, c.state, outcome.GetState(), "%s", outcome.GetCompilation().GetOutput())
			assert.Contains(t, text(outcome.GetStderr()), c.stderr)
		})
	}
}

func TestCodeThatDoesNotCompileGetsTheCompilersWords(t *testing.T) {
	t.Parallel()
	for language, c := range map[string]struct{ code, said string }{
		"typescript": {"let x: = 1", "main.ts:1:7"},
		"c":          {"int main(void) { return größe; }", "‘gr"},
		"cpp":        {"int main() { return missing; }", "main.cpp:1:21"},
		"go":         {"package main\nfunc main() { x := 1 }", "main.go:2:15"},
		"java":       {"public class Solution { }", "no class has a method public static void main"},
		"rust":       {"fn main() { let x: u8 = \"\"; }", "main.rs:1:25"},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			outcome := run(t, spec(language, c.code))
			assert.Equal(t, sandqv1.State_COMPILE_FAILED, outcome.GetState())
			assert.EqualValues(t, -1, outcome.GetExitCode())
			assert.NotZero(t, outcome.GetCompilation().GetExitCode())
			assert.Contains(t, string(outcome.GetCompilation().GetOutput()), c.said)
		})
	}
}

func TestCompilersUseWhatWasPreparedForThem(t *testing.T) {
	t.Parallel()
	for language, c := range map[string]struct {
		code, sign string
		flags      []string
	}{
		"cpp": {"#include <bits/stdc++.h>\n#include <bits/stdc++.h>\nint main() {}", "! /opt/sandq/prepared/stdc++/bits/stdc++.h.gch", []string{"-H"}},
		"java": {`class A { public static void main(String[] a) throws Exception {
			System.out.print(java.nio.file.Files.readString(java.nio.file.Path.of("/proc/self/maps"))); } }`, "/opt/sandq/prepared/classes/shared.jsa", nil},
		// The go command would have named the package in the program.
		"go": {`package main
			import ("bytes"; "fmt"; "os")
			func main() { self, _ := os.ReadFile(os.Args[0]); fmt.Print("named: ", bytes.Contains(self, bytes.ToLower([]byte("COMMAND-LINE-ARGUMENTS")))) }`, "named: false", nil},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			// A compile that hits a limit waits for the preparation.
			run(t, spec(language, c.code+"\n", compileLimits(&sandqv1.Limits{MemoryMb: 4})))
			outcome := run(t, spec(language, c.code, flags(c.flags...)))
			assert.Equal(t, sandqv1.State_SUCCEEDED, outcome.GetState())
			assert.Contains(t, string(outcome.GetCompilation().GetOutput())+text(outcome.GetStdout()), c.sign)
		})
	}
}
