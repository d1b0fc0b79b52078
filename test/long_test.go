//go:build linux

package test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// stalledExample runs the example, but has its first attempt stand still after round 3 until it is
// told to stop. So a test decides what happens midway, however fast the machine is.
const stalledExample = `
import montecarlo, signal
save, fresh = montecarlo.save, not montecarlo.STATE_FILE.exists()
def save_and_stall(state):
    save(state)
    if fresh and state.rounds == 3:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        print("stalled")
        signal.sigwait([signal.SIGTERM])
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        signal.raise_signal(signal.SIGTERM)
montecarlo.save = save_and_stall
montecarlo.main(6, 5000)`

func examplePath(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs("../examples/montecarlo.py")
	require.NoError(t, err)
	return path
}

// undisturbed is the last line of the example when nothing happens to it.
func (s shell) undisturbed() string {
	s.t.Helper()
	answer := regexp.MustCompile(`volume .*\n`).FindString(s.sandq("run", "--checkpoint", examplePath(s.t), "6", "5000"))
	require.NotEmpty(s.t, answer)
	return answer
}

// stallExample returns once the example has stalled, with a command that follows its output.
func (s shell) stallExample(flags ...string) (id string, follower *process) {
	s.t.Helper()
	args := append([]string{"run", "--detach", "--wall-seconds", "3d", "--memory-mb", "128", "--file", examplePath(s.t), "-c", stalledExample}, flags...)
	id = strings.TrimSpace(s.sandq(args...))
	follower = s.start("", "logs", "-f", id)
	follower.until(s.t, "the job stalled", func() bool { return strings.Contains(follower.stdout.String(), "stalled\n") })
	return id, follower
}

func (s shell) startWorker(name, gateway string) *process {
	s.t.Helper()
	worker := s.start("", "worker", "--gateway", gateway, "--worker-name", name)
	worker.until(s.t, "it was ready", func() bool { return strings.Contains(worker.stderr.String(), "msg=ready") })
	return worker
}

func TestASimulationWhoseWorkerIsKilledOrDrainedFinishesElsewhereWithTheSameAnswer(t *testing.T) {
	t.Parallel()
	database, bus := outsideServices(t)
	control := newShell(t, database, bus, "SANDQ_KEYRING="+filepath.Join(t.TempDir(), "keyring.json"))
	key := strings.TrimSpace(control.sandq("init"))
	gateway, way := control.startGateway("127.0.0.1:0")
	way.key = key
	control.start("", "scheduler")
	doomed, u := newShell(t, bus).startWorker("doomed", way.address), newUser(t, way)

	id, follower := u.stallExample("--checkpoint-every", "1s")
	follower.until(t, "round 3 was saved", func() bool {
		return strings.Contains(u.try("", "checkpoint", "download", id, "-").stdout, `"rounds": 3`)
	})
	progress := regexp.MustCompile(`(?s)doomed, attempt 1\n.*CPU so far\nmemory .*\ncheckpoint .* in 1 file`)
	follower.until(t, "get showed its progress", func() bool { return progress.MatchString(u.sandq("get", id)) })
	doomed.signal(t, syscall.SIGKILL)
	gateway.signal(t, syscall.SIGKILL)
	control.startGateway(way.address)
	newShell(t, bus).startWorker("heir", way.address)

	ended := parse(t, u.sandq("wait", "--json", id))[0]
	require.Equal(t, "heir", ended.Worker)
	rest := "starting after round 3\nround 4 of 6\nround 5 of 6\nround 6 of 6\n" + u.undisturbed()
	require.Equal(t, rest, ended.Result.Stdout)
	followed := exit{0, "starting after round 0\nround 1 of 6\nround 2 of 6\nstalled\n" + rest, "sandq: the job was started again, as attempt 2\n"}
	require.Equal(t, followed, follower.wait(t))
	require.Equal(t, followed, u.try("", "logs", id), "a late reader sees what the follower did")

	// A drain saves what no interval has, after the job has had its SIGTERM.
	id, follower = u.stallExample()
	u.sandq("workers", "drain", "heir")
	newShell(t, bus).startWorker("third", way.address)
	require.Contains(t, follower.wait(t).stdout, "stalled\nround 3 of 6\nstopping after round 3\n"+rest)
	require.Equal(t, "third", parse(t, u.sandq("get", "--json", id))[0].Worker)
}

func TestStoppingDevIsADrainAndTheJobGoesOnAtItsNextStart(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	dev := s.startDev()
	id, follower := s.stallExample()
	follower.signal(t, syscall.SIGINT)
	require.Zero(t, dev.signal(t, syscall.SIGINT).status)

	s.startDev()
	require.Empty(t, s.sandq("wait", id))
	logs := s.sandq("logs", id)
	require.Contains(t, logs, "stopping after round 3\nstarting after round 3\n")
	require.True(t, strings.HasSuffix(logs, s.undisturbed()), logs)
}

func TestATimedOutJobsCheckpointIsDownloadedAndSeedsAnother(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	ended := u.try("", "run", "--checkpoint", "--cpu-seconds", "300ms", "-l", "bash", "-c",
		"cd /checkpoint; mkdir d; echo kept > d/f; chmod +x d/f; ln -s d/f latest; ln -s /etc/passwd out; while :; do :; done")
	require.Equal(t, 128+int(syscall.SIGKILL), ended.status)
	hint := regexp.MustCompile(`TIMED_OUT.*--checkpoint-from (\S+)`).FindStringSubmatch(ended.stderr)
	require.NotNil(t, hint, ended.stderr)
	require.Equal(t, ended.status, u.try("", "wait", hint[1]).status)

	require.Equal(t, "kept\n/etc/passwd\n", u.sandq("run", "--checkpoint-from", hint[1], "-l", "bash", "-c",
		"cd /checkpoint; test -x d/f && cat latest; readlink out"))
	require.Contains(t, u.try("", "checkpoint", "download", hint[1], "saved").stderr, "left out")
	require.Equal(t, "kept\n", u.read("saved/latest"))
	require.NoFileExists(t, filepath.Join(u.home, "saved", "out"))
}

func TestAVolumePersistsBetweenJobsAndHasOneWriterAtATime(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	bash := func(volume, code string) exit { return u.try("", "run", "--volume", volume, "-l", "bash", "-c", code) }
	require.Equal(t, exit{3, "", ""}, bash("notes", "echo one >> /volumes/notes/log; exit 3"))
	u.write("jobs.jsonl", `{"language": "bash", "code": "echo two >> /volumes/notes/log", "volumes": [{"name": "notes"}], "checkpoint": {}}`)
	require.Equal(t, []string{"SUCCEEDED"}, states(parse(t, u.sandq("batch", "jobs.jsonl"))))

	writer := u.start("", "run", "-v", "notes", "--wall-seconds", "200", "--memory-mb", "64", "-l", "bash", "-c", "echo three | tee -a /volumes/notes/log; sleep 1000")
	writer.until(t, "its output came", func() bool { return writer.stdout.String() == "three\n" })
	id := u.executions(nil)[0].Id
	require.Contains(t, bash("notes", "true").stderr, id)
	require.Regexp(t, `notes +8B +1 .*`+id, u.sandq("volumes"))
	reader := bash("notes:ro", "cat /volumes/notes/log; touch /volumes/notes/new")
	require.Equal(t, "one\ntwo\n", reader.stdout)
	require.Contains(t, reader.stderr, "Read-only")
	require.Equal(t, 130, writer.signal(t, syscall.SIGINT).status)

	u.sandq("volumes", "download", "notes", "copy")
	require.Equal(t, "one\ntwo\nthree\n", u.read("copy/log"))
	u.sandq("volumes", "delete", "notes")
	require.Equal(t, 125, bash("notes:ro", "true").status)
}

func TestAShortPythonJobsPrintReachesAReaderWhoJoinsLateOverHTTP(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	id := strings.TrimSpace(u.sandq("run", "-d", "--wall-seconds", "200", "--memory-mb", "64", "-c", "import time; print('early'); time.sleep(1000)"))
	follower := u.start("", "logs", "--follow", id)
	follower.until(t, "the print came", func() bool { return follower.stdout.String() == "early\n" })

	_, reply := u.http("GET", fmt.Sprintf("/v1/executions/%s/output?offset.attempt=1&offset.stdout=3", id), "")
	require.Contains(t, reply, `"bHkK"`, "the base64 of the rest of the line")
	u.sandq("cancel", id)
	require.Equal(t, exit{0, "early\n", ""}, follower.wait(t))
}
