//go:build linux && chaos

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/test/chaos/check"
)

// This is too large for a message, and so goes through a gateway.
const largeBytes = 1 << 20

// A ledger is what a fleet's callers have asked for, and been told.
type ledger struct {
	mu    sync.Mutex
	tasks []*task
	// open counts the tasks without an answer.
	open atomic.Int64
}

// A task is a job whose result is known, and unlike any other's.
type task struct {
	check.Job
	request *sandqv1.Job
	// id is set by hold.
	id string
}

func (f *fleet) newTask(maxAttempts int32) *task {
	f.ledger.mu.Lock()
	defer f.ledger.mu.Unlock()
	n := len(f.ledger.tasks)
	k := &task{Job: check.Job{Name: fmt.Sprint("job-", n), MaxAttempts: maxAttempts, Want: check.Result{State: "SUCCEEDED", Stdout: fmt.Sprintln(7 * n)}}}
	k.request = &sandqv1.Job{
		Language: "python", Code: fmt.Sprintf("print(7 * %d)\n", n), RequestId: k.Name, MaxAttempts: maxAttempts,
		Limits: &sandqv1.Limits{MemoryMb: 128, WallSeconds: 3600},
	}
	f.ledger.tasks = append(f.ledger.tasks, k)
	f.ledger.open.Add(1)
	return k
}

// randomTask is mostly quick. One in fifty cannot be repeated, and one in twenty fails.
func (f *fleet) randomTask(random *rand.Rand) *task {
	maxAttempts := int32(3)
	if random.IntN(50) == 0 {
		maxAttempts = 1
	}
	k := f.newTask(maxAttempts)
	if random.IntN(20) == 0 {
		k.request.Code += "raise SystemExit(3)\n"
		k.Want.State = "FAILED"
	}
	return k
}

func (k *task) sleeping(seconds float64) *task {
	k.request.Code = fmt.Sprintf("import time\ntime.sleep(%g)\n%s", seconds, k.request.Code)
	return k
}

// echoing gives a task a large input, and the same as its output.
func (k *task) echoing() *task {
	k.request.Stdin = strings.Repeat(k.Name, largeBytes/len(k.Name))
	k.request.Code = "print(input())\n" + k.request.Code
	k.Want.Stdout = k.request.Stdin + "\n" + k.Want.Stdout
	return k
}

func (f *fleet) answer(k *task, e *sandqv1.Execution) {
	f.ledger.mu.Lock()
	defer f.ledger.mu.Unlock()
	k.Answers = append(k.Answers, check.Answer{Execution: e.Id, Attempt: e.Attempt, Result: check.Result{State: e.State.String(), Stdout: e.Result.GetStdout()}})
	if len(k.Answers) == 1 {
		f.ledger.open.Add(-1)
	}
}

// call bounds a wait for a result, so that a job that is lost fails the test and does not hang it.
func (f *fleet) call() (context.Context, context.CancelFunc) {
	return context.WithTimeout(f.t.Context(), 2*patience+*outage)
}

// run runs a task as a single call. No fault is an excuse for an error.
func (f *fleet) run(k *task) {
	ctx, cancel := f.call()
	defer cancel()
	execution, err := f.Run(ctx, k.request)
	require.NoError(f.t, err, k.Name)
	f.answer(k, execution)
}

func (f *fleet) runBatch(tasks []*task) {
	ctx, cancel := f.call()
	defer cancel()
	var requests []*sandqv1.Job
	for _, k := range tasks {
		requests = append(requests, k.request)
	}
	batch, err := f.CreateBatch(ctx, "")
	require.NoError(f.t, err)
	require.NoError(f.t, f.AddJobs(ctx, batch, client.Jobs(requests...)))
	results := 0
	for execution, err := range f.Results(ctx, batch.Id, sandqv1.Order_BY_COMPLETION) {
		require.NoError(f.t, err)
		f.answer(tasks[execution.BatchIndex], execution)
		results++
	}
	require.Len(f.t, tasks, results)
}

// hold starts a task that runs until it is released, and then gives a large output if asked.
func (f *fleet) hold(maxAttempts int32, large bool) *task {
	k := f.newTask(maxAttempts)
	k.request.Language, k.request.Code = "bash", fmt.Sprintf("(exec -a %s sleep 3600)\necho %s", k.Name, k.Want.Stdout)
	if large {
		k.request.Code += fmt.Sprintf("printf %%%ds", largeBytes)
		k.Want.Stdout += strings.Repeat(" ", largeBytes)
	}
	execution, err := f.Submit(f.t.Context(), k.request)
	require.NoError(f.t, err)
	k.id = execution.Id
	f.awaitRun(k, 1)
	return k
}

// awaitRun waits until a held task is running for the nth time, and returns its sleeping process.
func (f *fleet) awaitRun(k *task, nth int) (worker *member, pid int) {
	f.await(fmt.Sprint(k.Name, " is in its run ", nth), func() bool {
		starts := f.journal.startsOf(k.id)
		if len(starts) < nth {
			return false
		}
		worker = find(f.workers, starts[nth-1].Worker)
		pid = k.sleeper(worker)
		return pid != 0
	})
	return worker, pid
}

// sleeper is the process of a held task on a worker, or 0.
func (k *task) sleeper(worker *member) int {
	if worker.hasEnded() {
		return 0 // Its id may be another's by now.
	}
	for _, pid := range descendants(worker.pid()) {
		if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.HasPrefix(string(command), k.Name+"\x00") {
			return pid
		}
	}
	return 0
}

// release lets the nth run of a held task end.
func (f *fleet) release(k *task, nth int) {
	_, pid := f.awaitRun(k, nth)
	require.NoError(f.t, syscall.Kill(pid, syscall.SIGKILL))
}

// record gathers the evidence, once every task has its answer.
func (f *fleet) record() check.Record {
	record := check.Record{Starts: f.journal.allStarts()}
	for _, k := range f.ledger.tasks {
		record.Jobs = append(record.Jobs, &k.Job)
	}
	for stored, err := range f.AuditEntries(f.t.Context(), &sandqv1.ListAuditEntriesRequest{PageSize: 1000}) {
		require.NoError(f.t, err)
		var entry check.Entry
		require.NoError(f.t, json.Unmarshal([]byte(stored.Body), &entry))
		record.Entries = append(record.Entries, entry)
	}
	slices.Reverse(record.Entries)
	return record
}

func (f *fleet) requireSound() check.Record {
	record := f.record()
	violations := record.Violations()
	for _, violation := range violations[:min(len(violations), 10)] {
		f.t.Error(violation)
	}
	require.Zero(f.t, len(violations), "violations")
	return record
}
