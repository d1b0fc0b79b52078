//go:build linux

package test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestRunBehavesLikeTheInterpreter(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.write("args.py", "\ufeffimport sys; print(sys.argv[1:])\r\n")
	u.write("module.mjs", "console.log(typeof require)")
	u.write("hello.js", "console.error('hello'); process.exit(7)")
	for _, c := range []struct {
		stdin string
		args  []string
		want  exit
	}{
		{"", []string{"args.py", "--json", "-c", "two words"}, exit{0, "['--json', '-c', 'two words']\n", ""}},
		{"", []string{"module.mjs"}, exit{0, "undefined\n", ""}},
		{"", []string{"hello.js"}, exit{7, "", "hello\n"}},
		{"import sys; print(sys.argv[1])", []string{"-", "x"}, exit{0, "x\n", ""}},
		{"\xff\x00\x1b[1m", []string{"-l", "bash", "-c", `cat; printf '\xfe' >&2`}, exit{0, "\xff\x00\x1b[1m", "\xfe"}},
		{"unread", []string{"-n", "-l", "bash", "-e", "A=1,2", "-c", `cat; echo $A $1`, "--", "-x"}, exit{0, "1,2 -x\n", ""}},
		{"", []string{"-c", "import os; os.abort()"}, exit{128 + int(syscall.SIGABRT), "", ""}},
	} {
		require.Equal(t, c.want, u.try(c.stdin, append([]string{"run"}, c.args...)...), c.args)
	}
}

func TestTheExampleFindsEaster(t *testing.T) {
	t.Parallel()
	path, err := filepath.Abs("../examples/easter.py")
	require.NoError(t, err)
	require.Equal(t, "Easter 2035 is on March 25\n", newTenant(t).sandq("run", path, "2035"))
}

func TestRunSaysInOneLineWhichLimitWasHit(t *testing.T) {
	t.Parallel()
	ended := newTenant(t).try("", "run", "--wall-seconds", "0.2", "-l", "bash", "-c", "sleep 100")
	require.Equal(t, 128+int(syscall.SIGKILL), ended.status)
	require.Regexp(t, `^sandq: TIMED_OUT.*--wall-seconds.*\n$`, ended.stderr)
}

func TestRunsOwnFailuresAreToldApartFromTheProgramsStatus(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.write("notes.txt", "")
	for want, args := range map[string][]string{
		"-c CODE":      {},
		"missing.py":   {"missing.py"},
		"--language":   {"notes.txt"},
		"cobol":        {"-l", "cobol", "-c", "1"},
		"NAME=VALUE":   {"--env", "A", "-c", "1"},
		"absent":       {"--file", "absent", "-c", "1"},
		"must be UTF-": {"-c", "1", "\xff"},
	} {
		ended := u.try("", append([]string{"run"}, args...)...)
		require.Equal(t, 125, ended.status, args)
		require.Contains(t, ended.stderr, want)
		require.NotContains(t, ended.stderr, "rpc error")
	}
	require.Contains(t, u.try(strings.Repeat("x", sandqv1.MaxJobBytes+1), "run", "-c", "1").stderr, "--file")
	require.Empty(t, u.audited("execution.accepted"))
}

func TestRunTakesFilesOfAnySizeAndSavesOnlyWhereAsked(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.write("data/deep/small.txt", "small")
	u.write("large.bin", strings.Repeat("x", sandqv1.MaxJobBytes+1))
	require.NoError(t, os.Symlink("../large.bin", filepath.Join(u.home, "data", "link")))
	id := strings.TrimSpace(u.try("stored", "files", "upload", "-").stdout)
	u.sandq("run", "-f", "data", "-f", "renamed=large.bin", "--file-id", "s="+id, "--save", "out", "-l", "bash",
		"-c", "mkdir sub; echo $(ls data) $(cat data/deep/small.txt s) $(wc -c < renamed) > sub/report")
	require.Equal(t, "deep smallstored 33554433\n", u.read("out/sub/report"))

	ended := u.try("", "run", "-l", "bash", "-c", "echo > unasked")
	require.Regexp(t, "wrote unasked.*--save", ended.stderr)
	require.NoFileExists(t, filepath.Join(u.home, "unasked"))
}

func TestCtrlCAndSIGTERMCancelTheJob(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		u := newTenant(t)
		run := u.start("", "run", "--wall-seconds", "200", "-l", "bash", "-c", "sleep 1000")
		run.until(t, "the job ran", func() bool { return len(u.audited("execution.assigned")) > 0 })
		require.Equal(t, 130, run.signal(t, signal).status, signal)
		require.Equal(t, []string{"CANCELLED"}, states(u.executions(nil)), signal)
	}
}

func TestListingsShowEscapesInsteadOfSendingThem(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	job := python(`print("\x1b[2J")`)
	job.Labels = map[string]string{"note": "\x1b[2J"}
	id := u.run(job).Id
	for _, shown := range []string{u.sandq("list"), u.sandq("get", id)} {
		require.Contains(t, shown, `\x1b[2J`)
		require.NotContains(t, shown, "\x1b")
	}
	require.Regexp(t, `execution.finished +\S+ +`+id, u.sandq("audit", "list", "--execution", id))
}

func TestCommandsThatNeedNoServerWorkWithoutOne(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	require.Regexp(t, `^sandq \S+ go`, s.sandq("version"))
	require.Contains(t, s.sandq("completion", "bash"), "__start_sandq")
	require.Contains(t, s.sandq("__complete", "list", "--state", ""), "timed_out\n")
	require.Equal(t, 1, s.try("", "keys", "crate").status)
}

func TestOnlyTheProgramItselfMayHaveItsName(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.write("project/main.py", "import other")
	u.write("project/other.py", "print('other')")
	require.Equal(t, "other\n", u.sandq("run", "-f", ".=project", "project/main.py"))
	require.Contains(t, u.try("", "run", "-f", ".=project", "project/other.py").stderr, "main.py is the name that the program itself has")
	require.Equal(t, "other\n", u.sandq("run", "-f", "src=project", "project/other.py"))
}

func TestSavedFilesKeepTheExecutableBit(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.sandq("run", "--save", "out", "-l", "bash", "-c", "echo > plain; echo > tool; chmod +x tool")
	for name, want := range map[string]bool{"plain": false, "tool": true} {
		info, err := os.Stat(filepath.Join(u.home, "out", name))
		require.NoError(t, err)
		require.Equal(t, want, info.Mode()&0o100 != 0, name)
	}
}
