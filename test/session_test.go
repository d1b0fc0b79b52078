//go:build linux

package test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// open opens a session that asks for little, to leave room for others, and closes it when the test ends.
func (u user) open(request *sandqv1.CreateSessionRequest) string {
	u.t.Helper()
	request.Limits = &sandqv1.Limits{MemoryMb: 256, DiskMb: 32}
	session, err := u.OpenSession(u.t.Context(), request)
	require.NoError(u.t, err)
	u.t.Cleanup(func() { u.sandq("sessions", "close", session.Id) })
	return session.Id
}

func call(session, code string) *sandqv1.Job { return &sandqv1.Job{SessionId: session, Code: code} }

func (u user) submitted(job *sandqv1.Job) string {
	u.t.Helper()
	execution, err := u.Submit(u.t.Context(), job)
	require.NoError(u.t, err)
	return execution.Id
}

func (u user) ended(id string) *sandqv1.Execution {
	u.t.Helper()
	execution, err := u.Wait(u.t.Context(), id)
	require.NoError(u.t, err)
	return execution
}

func requireGone(t *testing.T, e *sandqv1.Execution, state sandqv1.State, why string) {
	t.Helper()
	require.Equal(t, state, e.State, e.Result.Message)
	require.True(t, e.Result.SessionEnded)
	require.Contains(t, e.Result.Message, why)
}

func TestTheExamplesOfSessionsRunAsWritten(t *testing.T) {
	t.Parallel()
	u, examples := newTenant(t), examplesOf(t, "sessions.md")
	run := func(script string) string {
		sh := exec.CommandContext(t.Context(), "sh", "-ec", script)
		sh.Env = environment(u.home, "PATH="+filepath.Dir(binary)+":/usr/bin:/bin",
			"SANDQ_ADDRESS="+u.address, "SANDQ_URL="+u.url, "SANDQ_API_KEY="+u.key)
		output, err := sh.Output()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	require.Equal(t, examples[1], run(examples[0]))
	require.Equal(t, "42", parse(t, run(examples[2]))[0].Result.Value)
	require.Empty(t, collect(t, u.Sessions(t.Context())))
}

func TestCallsRunOnceEachAndInOrder(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	request := &sandqv1.CreateSessionRequest{RequestId: "once", Files: []*sandqv1.InputFile{{Path: "main.py", Text: "seen = []"}}}
	id := u.open(request)
	require.Equal(t, id, u.open(request))
	request.IdleSeconds = 5
	_, err := u.OpenSession(t.Context(), request)
	requireCode(t, codes.AlreadyExists, err)

	u.submitted(call(id, "from main import seen"))
	for i := range 20 {
		job := call(id, fmt.Sprintf("seen.append(%d)", i))
		job.RequestId = fmt.Sprint(i)
		require.Equal(t, u.submitted(job), u.submitted(job))
	}
	require.Equal(t, "True", u.run(call(id, "seen == list(range(20))")).Result.Value)

	u.write("schema.json", `{"type": "array"}`)
	u.sandq("run", "--session", id, "--output-schema", "schema.json", "-c", "print(seen)")
	require.Equal(t, 1, u.try("", "run", "--session", id, "--output-schema", "schema.json", "-c", "print(len(seen))").status)

	failed := u.try("", "run", "--session", id, "-c", "seen[99]")
	require.Equal(t, 1, failed.status)
	require.Contains(t, failed.stderr, "IndexError")
	require.Equal(t, "20\n", u.sandq("run", "--session", id, "-c", "len(seen)"))
	require.Contains(t, u.sandq("sessions", "list"), id)
	require.Regexp(t, id+`.* RUNNING +python session`, u.sandq("list"))
}

func TestClosingASessionSavesItsVolumeAndTellsEveryCall(t *testing.T) {
	t.Parallel()
	u, volumes := newTenant(t), []*sandqv1.VolumeMount{{Name: "notes"}}
	id := u.open(&sandqv1.CreateSessionRequest{Volumes: volumes})
	u.run(call(id, `open("/volumes/notes/a", "w").write("kept")`))
	running, waiting := u.submitted(call(id, "import time; print(1); time.sleep(1000)")), u.submitted(call(id, "1"))
	for _, err := range u.Follow(t.Context(), running) {
		require.NoError(t, err)
		break
	}
	closed, err := u.CloseSession(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, sandqv1.SessionState_ENDED, closed.State)
	require.Equal(t, "kept", u.run(&sandqv1.Job{Language: "bash", Code: "cat /volumes/notes/a", Volumes: volumes}).Result.Stdout)

	requireGone(t, u.ended(running), sandqv1.State_CANCELLED, "closed")
	requireGone(t, u.ended(waiting), sandqv1.State_REJECTED, "closed")
	later := u.try("", "run", "--session", id, "-c", "1")
	require.Equal(t, 125, later.status)
	require.Contains(t, later.stderr, "variables and files are gone")
	require.Empty(t, u.ended(id).Checkpoints)
}

func TestAHeldCallKeepsItsTurnAndOnlyThenDoesItsSessionIdleOut(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	id, first := u.open(&sandqv1.CreateSessionRequest{IdleSeconds: 5}), call("", "x = 1")
	first.SessionId, first.RequireApproval = id, true
	held, behind := u.submitted(first), u.submitted(call(id, "x"))
	// A session that opened later, and has no call, shows that the idle time has passed.
	witness := u.open(&sandqv1.CreateSessionRequest{IdleSeconds: 5})
	require.Equal(t, sandqv1.State_SUCCEEDED, u.ended(witness).State)
	requireGone(t, u.ended(u.submitted(call(witness, "1"))), sandqv1.State_REJECTED, "idle_seconds")

	_, err := u.colleague("approver", sandqv1.Role_APPROVER).Approve(t.Context(), held, "")
	require.NoError(t, err)
	require.Equal(t, "1", u.ended(behind).Result.Value)

	held = u.submitted(first)
	u.sandq("sessions", "close", id)
	requireGone(t, u.ended(held), sandqv1.State_REJECTED, "did not run")
}

func TestWhatMakesNoSenseInASessionIsRefusedByName(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	id := u.open(&sandqv1.CreateSessionRequest{})
	for field, job := range map[string]*sandqv1.Job{
		"language": {Language: "cpp"}, "args": {Args: []string{"a"}}, "hosts": {Hosts: []string{"example.com"}}, "max_attempts": {MaxAttempts: 2},
		"limits.memory_mb": {Limits: &sandqv1.Limits{MemoryMb: 1}}, "checkpoint": {Checkpoint: &sandqv1.CheckpointOptions{}},
	} {
		job.SessionId = id
		_, err := u.Run(t.Context(), job)
		requireCode(t, codes.InvalidArgument, err)
		require.ErrorContains(t, err, field+": ")
	}
	for field, request := range map[string]*sandqv1.CreateSessionRequest{"runtime": {Runtime: "bash"}, "idle_seconds": {IdleSeconds: -1}} {
		_, err := u.OpenSession(t.Context(), request)
		require.ErrorContains(t, err, field+": ")
	}
	inBatch := collect(t, u.RunBatch(t.Context(), client.Jobs(call(id, "1"))))[0]
	require.Equal(t, sandqv1.State_REJECTED, inBatch.State)
	require.Contains(t, inBatch.Result.Message, "session_id: ")

	// An admin may see and close it, but not use it.
	for _, other := range []user{u.colleague("other", sandqv1.Role_SUBMITTER, sandqv1.Role_ADMIN), newTenant(t)} {
		_, err := other.Run(t.Context(), call(id, "1"))
		requireCode(t, codes.NotFound, err)
	}
	_, err := u.CloseSession(t.Context(), u.run(call(id, "1")).Id)
	requireCode(t, codes.NotFound, err)
}

func TestASessionThatNoWorkerHasRoomForIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	fleet, err := newUser(t, shared).API().ListWorkers(t.Context(), &sandqv1.ListWorkersRequest{})
	require.NoError(t, err)
	limits := &sandqv1.Limits{MemoryMb: fleet.Workers[0].MemoryMb * 4 / 5, DiskMb: 1}
	_, err = newTenant(t).OpenSession(t.Context(), &sandqv1.CreateSessionRequest{Limits: limits})
	requireCode(t, codes.ResourceExhausted, err)
	require.ErrorContains(t, err, "three quarters")
}

func TestWhatACallShowedIsOnRecordUntilItsEndUserIsErased(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	id := u.open(&sandqv1.CreateSessionRequest{EndUser: "ann-smith"})
	small := u.run(call(id, `"confi" + "dential"`))
	// This one is too large for a message, and is a blob.
	large := u.run(call(id, `
class Page:
    def _repr_html_(self): return "confidential"[::-1] * 100000
Page()`))
	require.Len(t, large.Result.Displays[0].Html, 1200000)
	u.sandq("sessions", "close", id)

	require.Contains(t, u.sandq("audit", "show", id), "opened a session")
	story := u.sandq("audit", "show", small.Id)
	require.Contains(t, story, id)
	require.Contains(t, story, `{"value":"'confidential'"}`)
	exported := u.sandq("audit", "export", "--format", "jsonl")
	require.Contains(t, exported, `"shown":"{\"value\":\"'confidential'\"}\n"`)
	require.Regexp(t, `laitnedifnoc[a-z]*","shown_sha256":"[0-9a-f]{64}","shown_size":120\d{4}\b`, exported)
	disclosed := func() bool {
		u.sandq("audit", "check")
		stories := []string{u.sandq("audit", "show", small.Id), u.sandq("audit", "show", large.Id), u.sandq("audit", "export", "--format", "jsonl")}
		return slices.ContainsFunc(stories, func(s string) bool { return strings.Contains(s, "confidential") || strings.Contains(s, "laitnedifnoc") })
	}
	require.True(t, disclosed())
	require.Contains(t, u.sandq("audit", "erase", "--end-user", "ann-smith", "--yes"), "Executions erased: 3")
	require.False(t, disclosed())
}

func TestADrainSavesAnIdleSessionsVolumeAndDoesNotWaitForIt(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	dev := s.startDev()
	id := strings.TrimSpace(s.sandq("sessions", "open", "--volume", "notes", "--memory-mb", "256"))
	s.sandq("run", "--session", id, "-l", "bash", "-c", "echo kept > /volumes/notes/a")
	require.Zero(t, dev.signal(t, syscall.SIGINT).status)

	s.startDev()
	require.Equal(t, "kept\n", s.sandq("run", "--volume", "notes:ro", "-l", "bash", "-c", "cat /volumes/notes/a"))
	require.Contains(t, s.try("", "run", "--session", id, "-c", "1").stderr, "its worker was shut down")
	require.Contains(t, s.sandq("audit", "show", id), "It is a session, which has ended.")
}
