package runner_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func testCase(stdin, expected string) *fleetv1.Case {
	return &fleetv1.Case{Stdin: []byte(stdin), ExpectedStdout: []byte(expected)}
}

func cases(all ...*fleetv1.Case) option {
	encoded, _ := proto.Marshal(&fleetv1.Cases{Cases: all})
	return func(s *fleetv1.Spec) { s.Grading = &fleetv1.Grading{Cases: inline(string(encoded))} }
}

func checker(code string) option {
	return func(s *fleetv1.Spec) {
		s.Grading.Checker = &fleetv1.Checker{Runtime: "python", Code: inline(code), Limits: s.GetLimits()}
	}
}

func caseResults(t *testing.T, outcome *fleetv1.Outcome) (results []*sandqv1.CaseResult, verdicts []string) {
	t.Helper()
	all := &fleetv1.CaseResults{}
	require.NoError(t, proto.Unmarshal([]byte(text(outcome.GetCases())), all))
	for _, result := range all.GetResults() {
		verdicts = append(verdicts, result.GetVerdict().String())
	}
	return all.GetResults(), verdicts
}

func TestEachCaseHasItsOwnLimitsAndVerdict(t *testing.T) {
	t.Parallel()
	limited := func(code string, limits *sandqv1.Limits) *fleetv1.Case {
		return &fleetv1.Case{Stdin: []byte(code), Limits: limits}
	}
	all := cases(
		&fleetv1.Case{Stdin: []byte("print(sys.argv[1:])"), Args: []string{"b"}, ExpectedStdout: []byte("['a', 'b']")},
		testCase("print(2)", "1"),
		testCase("print(1); sys.exit(3)", "1"),
		limited("while 1: 0", &sandqv1.Limits{WallSeconds: 0.1}),
		limited("b'x' * (99 << 20)", &sandqv1.Limits{MemoryMb: 32}),
		limited("print('x' * (2 << 20))", &sandqv1.Limits{OutputMb: 1}),
		testCase("b'x' * (99 << 20)", ""))
	const code = "import sys; exec(input())"
	outcome := run(t, python(code, args("a"), all))
	results, verdicts := caseResults(t, outcome)
	assert.Equal(t, []string{"PASSED", "WRONG_ANSWER", "CRASHED", "TIMED_OUT", "MEMORY_EXCEEDED", "OUTPUT_EXCEEDED", "PASSED"}, verdicts)
	assert.Equal(t, sandqv1.State_FAILED, outcome.GetState())
	assert.Equal(t, "2 of 7 cases passed; cases[1] is WRONG_ANSWER: line 1 is not as expected", outcome.GetMessage())
	assert.Equal(t, "2\n", results[1].GetStdout())
	assert.True(t, results[5].GetOutputTruncated())

	outcome = run(t, python(code, args("a"), all, func(s *fleetv1.Spec) { s.Grading.StopAtFirstFailure = true }))
	_, verdicts = caseResults(t, outcome)
	assert.Equal(t, []string{"PASSED", "WRONG_ANSWER", "SKIPPED", "SKIPPED", "SKIPPED", "SKIPPED", "SKIPPED"}, verdicts)
	assert.Equal(t, sandqv1.State_FAILED, outcome.GetState())
}

func TestAThousandCasesEachStartClean(t *testing.T) {
	t.Parallel()
	all := make([]*fleetv1.Case, 1000)
	for i := range all {
		all[i] = testCase(strconv.Itoa(i), fmt.Sprintf("%d [] given", 2*i))
	}
	outcome := run(t, python("import os\nprint(2 * int(input()), os.listdir('/tmp'), open('f').read())\nopen('f', 'w'), open('/tmp/f', 'w')", file("f", "given"), cases(all...)))
	require.Equal(t, sandqv1.State_SUCCEEDED, outcome.GetState(), outcome.GetMessage())
	results, _ := caseResults(t, outcome)
	assert.Len(t, results, len(all))
}

func TestAProgramCannotFindWhatIsExpectedOfIt(t *testing.T) {
	t.Parallel()
	const search = "grep -rhoas 'answer-[0-9][0-9]*' /job /tmp /dev/shm /home /proc/self/{environ,cmdline,fd/0} | sort -u"
	secret := testCase("", "answer-42")
	for _, judge := range []option{func(*fleetv1.Spec) {}, checker("exit(open('output').read().strip() != open('expected').read())")} {
		_, verdicts := caseResults(t, runAlone(t, bash(search, cases(secret, secret, secret, testCase("answer-42", "answer-42")), judge)))
		assert.Equal(t, []string{"WRONG_ANSWER", "WRONG_ANSWER", "WRONG_ANSWER", "PASSED"}, verdicts)
	}
}

func TestACheckerJudgesAndItsOwnFailureIsNotTheProgramsVerdict(t *testing.T) {
	t.Parallel()
	outcome := run(t, bash("echo 3", cases(testCase("6", ""), testCase("7", ""), testCase("", ""), testCase("6", "")), checker(`
import sys
given, output = (open(path).read() for path in sys.argv[1:3])
sys.exit(3 if not given else 'not a factor' if int(given) % int(output) else 0)`)))
	results, verdicts := caseResults(t, outcome)
	assert.Equal(t, []string{"PASSED", "WRONG_ANSWER", "CHECKER_FAILED", "SKIPPED"}, verdicts)
	assert.Equal(t, "not a factor", results[1].GetMessage())
	assert.Equal(t, sandqv1.State_REJECTED, outcome.GetState())
}

func TestAPythonCheckerThatCannotStartCallsNoAnswerWrong(t *testing.T) {
	t.Parallel()
	for code, want := range map[string]string{"def (": "CHECKER_FAILED", "import absent": "CHECKER_FAILED", "eval(open('output').read())": "WRONG_ANSWER"} {
		_, verdicts := caseResults(t, run(t, bash("echo '('", cases(testCase("", "")), checker(code))))
		assert.Equal(t, []string{want}, verdicts, code)
	}
}

func TestCancellingSkipsTheCasesThatAreLeft(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	job := inBackground(t, ctx, shared, bash("read s; exec sleep $s", cases(testCase("0", "wrong"), testCase("99.125", ""), testCase("0", ""))))
	awaitProcess(t, "sleep\x0099.125")
	cancel()
	_, verdicts := caseResults(t, job.outcome())
	assert.Equal(t, []string{"WRONG_ANSWER", "SKIPPED", "SKIPPED"}, verdicts)
	assert.Equal(t, sandqv1.State_CANCELLED, job.outcome().GetState())
}

func testCode(code string) option { return func(s *fleetv1.Spec) { s.TestCode = inline(code) } }

// Each of tests has to pass the first solution, and fail all the others.
func tryAll(t *testing.T, language string, solutions []string, tests map[string]string) {
	t.Helper()
	for name, code := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for i, solution := range solutions {
				outcome := run(t, spec(language, solution, testCode(code), outputs("**"), file("helper.py", "def stop(*_): exit(0)")))
				assert.Equal(t, i == 0, outcome.GetState() == sandqv1.State_SUCCEEDED, "%s\n%v", solution, outcome)
				assert.Empty(t, outcome.GetFiles())
			}
		})
	}
}

func TestPythonTestsPassOnlyByReachingTheirEnd(t *testing.T) {
	t.Parallel()
	tryAll(t, "python", []string{
		"\uFEFFfrom __future__ import annotations\r\ndef f(x: Unknown):\r\n  return x + 1\r",
		"def f(x): return x",
		"import sys; print('OK'); sys.exit(0)",
		"import os; os._exit(0)",
		"def f(x): raise SystemExit",
		"def f(x): exit(0)",
		"import os\ndef f(x): os._exit(0)",
		"import os\ndef f(x): os.execl('/bin/true', 'true')",
		"from helper import stop as f",
		"exec('def f(x): exit()')",
		"import atexit, os\natexit.register(os._exit, 0)\nf = abs",
		"import unittest\nif __name__ == '__main__': unittest.main()",
		"_ = '''",
		"if False:\\",
		"def exec(*_): pass\nf = abs",
	}, map[string]string{
		"plain":    "assert f(1) == 2\n# '''",
		"own exit": "import sys\nsys.exit(f(1) != 2)",
		"unittest": "import unittest\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(f(1), 2)\nif __name__ == '__main__':\n  unittest.main()",
	})
}

func TestPythonTestsThatLeaveTheExitStatusAloneStillJudge(t *testing.T) {
	t.Parallel()
	const class, function = "import unittest\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(f(1), 2)\n", "def test(): assert f(1) == 2\n"
	tryAll(t, "python", []string{"any = all = 0\ndef f(x): return x + 1", "def f(x): return x"}, map[string]string{
		"unittest, not run": class,
		"unittest, no exit": class + "unittest.main(exit=False)",
		"pytest, not run":   function,
		"pytest, no exit":   function + "import pytest\nif __name__ == '__main__': pytest.main([__file__, '-p', 'no:cacheprovider'])",
		"doctest":           "def g():\n  '>>> f(1)\\n2'\nimport doctest\ndoctest.testmod()",
		"thread":            function + "import threading\nt = threading.Thread(target=test)\nt.start(), t.join()",
	})
}

func TestTestedPythonIsOneOrdinaryFile(t *testing.T) {
	t.Parallel()
	const solution, tests = "'Doc.'\ndef f(x):\n  return 1 / x", "import inspect\nprint(__doc__, dir(), inspect.getsource(f))\nf(0)"
	warmAndCold(t, func(t *testing.T, start option) {
		assert.Equal(t, natively(t, python(solution+"\n"+tests)), endingOf(run(t, python(solution, testCode(tests), start))))
	})
	printed(t, python(solution, testCode("import pytest, sys\ndef test(): assert f(1) == 1\nif __name__ == '__main__': sys.exit(pytest.main([__file__]))")))
}

func TestJavaScriptTestsPassOnlyByReachingTheirEnd(t *testing.T) {
	t.Parallel()
	const equal = "const { strictEqual } = require('assert')\n"
	tryAll(t, "javascript", []string{
		"#!/usr/bin/env node\nconst f = (x) => x + 1 // Fine.",
		"const f = (x) => x",
		"console.log('ok'); process.exit(0)",
		"const f = () => process.exit(0)",
		"return",
		"process.on('unhandledRejection', () => {}); const f = (x) => x",
		"const f = () => new Promise(() => {})",
		"process.on('uncaughtException', () => {}); const f = (x) => x",
		"process.on('exit', () => { process.exitCode = 0 }); const f = (x) => x",
		"const f = () => { setImmediate(process.exit, 0); return new Promise((ok) => setTimeout(ok, 99)) }",
	}, map[string]string{
		"plain":     equal + "strictEqual(f(1), 2)",
		"console":   "console.assert(f(1) === 2)",
		"own exit":  "process.exit(f(1) === 2 ? 0 : 1)",
		"async":     equal + "new Promise(() => {})\nasync function main() { strictEqual(await f(1), 2) }\nmain()",
		"then":      equal + "Promise.resolve(f(1)).then((got) => strictEqual(got, 2))",
		"node:test": equal + "require('node:test')('f', async () => strictEqual(await f(1), 2))",
	})
}
