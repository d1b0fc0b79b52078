package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func returned(outcome *fleetv1.Outcome) map[string]string {
	files := map[string]string{}
	for _, f := range outcome.GetFiles() {
		files[f.GetPath()] = text(f.GetContent())
	}
	return files
}

func TestOnlyFilesThatTheJobWroteComeBack(t *testing.T) {
	t.Parallel()
	job := func(globs ...string) map[string]string {
		return returned(run(t, python(`
import os, helper
open("changed", "w").write("b"); os.rename("moved", "replaced"); os.mkdir("out")
open("out/a.txt", "w").write("c"); open(".hidden", "w").close(); open("/tmp/elsewhere", "w").close()`,
			file("helper.py", ""), file("in/same", "a"), file("changed", "a"), file("moved", "m"), file("replaced", "r"), outputs(globs...))))
	}
	assert.Equal(t, map[string]string{"changed": "b", "replaced": "m", "out/a.txt": "c", ".hidden": ""}, job("**"))
	assert.Equal(t, map[string]string{"out/a.txt": "c"}, job("**/*.txt", "*.csv"))
	assert.Len(t, job("__pycache__/*"), 1)
	assert.Empty(t, job())
}

func TestInputFilesAreTheJobsOwnAndTakeNoneOfItsDisk(t *testing.T) {
	t.Parallel()
	stored, err := blobs.Write(t.Context(), strings.NewReader(strings.Repeat("x", 3<<20)))
	require.NoError(t, err)
	more := func(s *fleetv1.Spec) {
		s.Files = append(s.Files, &fleetv1.File{Path: "a/b/large", Content: stored}, &fleetv1.File{Path: "tool", Content: inline("echo ran"), Executable: true})
	}
	job := bash("set -e; head -c 1000000 /dev/zero > a/b/new; wc -c < a/b/large; ./tool; rm -r a tool", more, limits(&sandqv1.Limits{DiskMb: 1}))
	assert.Equal(t, "3145728\nran\n", printed(t, job))
}

func TestOddFilesNeverLeadTheWorkerAstray(t *testing.T) {
	t.Parallel()
	secret := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(secret, []byte("secret"), 0o644))
	outcome := runAlone(t, python(`
import os, shutil, socket, sys
os.symlink(sys.argv[1], "link"); os.symlink("..", "up"); os.symlink("loop", "loop"); os.symlink("/dev/zero", "endless")
shutil.rmtree("in"); os.symlink(os.path.dirname(sys.argv[1]), "in")
os.mkfifo("fifo"); socket.socket(socket.AF_UNIX).bind("socket")
open("sparse", "w").truncate(1 << 50); open(b"\xff", "w").close(); open("plain", "w").write("a")
for _ in range(3000): os.mkdir("d"); os.chdir("d")
open("deep", "w").close()`, args(secret), file("in/secret", ""), outputs("**")))
	require.Equal(t, sandqv1.State_SUCCEEDED, outcome.GetState(), text(outcome.GetStderr()))
	assert.Equal(t, map[string]string{"plain": "a"}, returned(outcome))
	assert.True(t, outcome.GetFilesTruncated())

	runAlone(t, bash("true"))
	assert.FileExists(t, secret, "clearing the job's input away followed its link")
}

func TestHardLinksCannotMultiplyTheOutput(t *testing.T) {
	t.Parallel()
	outcome := run(t, bash("head -c 1000000 /dev/zero > 0; for n in {1..50}; do ln 0 $n; done", outputs("*"), limits(&sandqv1.Limits{DiskMb: 2})))
	assert.Len(t, outcome.GetFiles(), 2)
	assert.True(t, outcome.GetFilesTruncated())
}

func TestOutcomeOfVeryManyFilesFitsAMessage(t *testing.T) {
	t.Parallel()
	outcome := run(t, python("for n in range(5000): open(f'{n:0250}', 'w').write(str(n) * 300)\nprint('x' * 999999)", outputs("*")))
	assert.Len(t, outcome.GetFiles(), 1000)
	assert.True(t, outcome.GetFilesTruncated())
	assert.Less(t, proto.Size(outcome), 700<<10)
	assert.Equal(t, strings.Repeat("999", 300), text(outcome.GetFiles()[999].GetContent()))
	assert.Len(t, text(outcome.GetStdout()), 1000000)
}

func TestFileThatFillsTheDiskComesBack(t *testing.T) {
	t.Parallel()
	outcome := run(t, bash("yes > log", outputs("*"), limits(&sandqv1.Limits{DiskMb: 1})))
	assert.Equal(t, sandqv1.Limit_DISK, outcome.GetLimitHit())
	assert.GreaterOrEqual(t, len(returned(outcome)["log"]), 1<<20)
}

func TestDatabaseThatWasNeverClosedComesBackWhole(t *testing.T) {
	t.Parallel()
	const code = "import sqlite3\nc = sqlite3.connect('a.db')\nc.executescript('pragma journal_mode=wal; create table kept(x)')"
	warmAndCold(t, func(t *testing.T, start option) {
		files := returned(run(t, python(code, outputs("*"), start)))
		assert.Len(t, files, 1)
		assert.True(t, strings.Contains(files["a.db"], "kept"))
	})
}
