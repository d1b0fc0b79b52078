package runner_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var benchPrograms = []struct{ name, language, code string }{
	{"typescript", "typescript", "const n: number = 1; console.log(n);"},
	{"c", "c", "#include <stdio.h>\nint main(void) { puts(\"1\"); }"},
	{"cpp", "cpp", "#include <iostream>\nint main() { std::cout << 1; }"},
	{"stdc++.h", "cpp", "#include <bits/stdc++.h>\nint main() { std::cout << 1; }"},
	{"go", "go", "package main\nimport \"fmt\"\nfunc main() { fmt.Println(1) }"},
	{"java", "java", "public class Main { public static void main(String[] a) { System.out.printf(\"%d\", 1); } }"},
	{"rust", "rust", "fn main() { println!(\"1\"); }"},
}

// BenchmarkCompile gives the cost of a job with new code. The first run on a machine includes
// compiles from before its toolchain was prepared.
func BenchmarkCompile(b *testing.B) {
	for _, p := range benchPrograms {
		b.Run(p.name, func(b *testing.B) {
			var compiling, running time.Duration
			for b.Loop() {
				outcome := run(b, spec(p.language, p.code+"\n// "+rand.Text()))
				require.Equal(b, sandqv1.State_SUCCEEDED, outcome.GetState())
				compiling, running = compiling+outcome.GetCompilation().GetCpuTime().AsDuration(), running+outcome.GetCpuTime().AsDuration()
			}
			b.ReportMetric(1000*compiling.Seconds()/float64(b.N), "compile-cpu-ms/op")
			b.ReportMetric(1000*running.Seconds()/float64(b.N), "run-cpu-ms/op")
		})
	}
}

// BenchmarkBuilt gives the cost of a job whose build is in the cache, which is also that of a test case.
func BenchmarkBuilt(b *testing.B) {
	for _, p := range benchPrograms {
		b.Run(p.name, func(b *testing.B) {
			s := spec(p.language, p.code)
			printed(b, s)
			for b.Loop() {
				printed(b, s)
			}
		})
	}
}
