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

const (
	// This is too large for a message, and so goes through a gateway.
	largeBytes   = 1 << 20
	tightSeconds = 2
)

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
	tenant  *tenant
	request *sandqv1.Job
	// id is set by hold.
	id string
}

func (f *fleet) newTask(maxAttempts int32) *task {
	f.ledger.mu.Lock()
	defer f.ledger.mu.Unlock()
	n := len(f.ledger.tasks)
	k := &task{Job: check.Job{Name: fmt.Sprint("job-", n), MaxAttempts: maxAttempts, Want: check.Result{State: "SUCCEEDED", Stdout: fmt.Sprintln(7 * n)}}}
	k.tenant, k.request = f.tenants[0], &sandqv1.Job{
		Language: "python", Code: fmt.Sprintf("print(7 * %d)\n", n), RequestId: k.Name, MaxAttempts: maxAttempts,
		Limits: &sandqv1.Limits{MemoryMb: 128, WallSeconds: 3600},
	}
	f.ledger.tasks = append(f.ledger.tasks, k)
	f.ledger.open.Add(1)
	return k
}

// randomTasks are mostly quick, under a wall limit that is shorter than most faults. One in fifty
// cannot be repeated, one in twenty fails, and a few end by running into a limit.
func (f *fleet) randomTasks(from *tenant, random *rand.Rand, count int) (tasks []*task) {
	for range count {
		maxAttempts := int32(3)
		if random.IntN(50) == 0 {
			maxAttempts = 1
		}
		k := f.newTask(maxAttempts)
		k.tenant, k.request.Limits.WallSeconds = from, tightSeconds
		switch n := random.IntN(1000); {
		case n < 50:
			k.request.Code += "raise SystemExit(3)\n"
			k.Want.State = "FAILED"
		case n < 52:
			k.request.Code += "import time\ntime.sleep(60)\n"
			k.Want.State = "TIMED_OUT"
		case n < 55:
			k.request.Code += "import sys\nsys.stdout.flush()\na = b'x' * (64 << 20)\n"
			k.request.Limits.MemoryMb, k.Want.State = 32, "MEMORY_EXCEEDED"
		}
		tasks = append(tasks, k)
	}
	return tasks
}

func (k *task) sleeping(seconds float64) *task {
	k.request.Code = fmt.Sprintf("import time\ntime.sleep(%g)\n%s", seconds, k.request.Code)
	k.request.Limits.WallSeconds += seconds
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
	execution, err := k.tenant.Run(ctx, k.request)
	require.NoError(f.t, err, k.Name)
	f.answer(k, execution)
}

// runBatch is for tasks of one tenant.
func (f *fleet) runBatch(tasks []*task) { f.collect(f.addBatch(tasks), tasks) }

func (f *fleet) addBatch(tasks []*task) (id string) {
	ctx, cancel := f.call()
	defer cancel()
	var requests []*sandqv1.Job
	for _, k := range tasks {
		requests = append(requests, k.request)
	}
	batch, err := tasks[0].tenant.CreateBatch(ctx, "")
	require.NoError(f.t, err)
	require.NoError(f.t, tasks[0].tenant.AddJobs(ctx, batch, client.Jobs(requests...)))
	return batch.Id
}

func (f *fleet) collect(batch string, tasks []*task) {
	ctx, cancel := f.call()
	defer cancel()
	results := 0
	for execution, err := range tasks[0].tenant.Results(ctx, batch, sandqv1.Order_BY_COMPLETION) {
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
	record := check.Record{Starts: f.journal.allStarts(), MaxRunning: map[string]int32{}}
	for _, k := range f.ledger.tasks {
		record.Jobs = append(record.Jobs, &k.Job)
	}
	for _, t := range f.tenants {
		record.MaxRunning[t.name] = t.maxRunning
		for stored, err := range t.AuditEntries(f.t.Context(), &sandqv1.ListAuditEntriesRequest{PageSize: 1000}) {
			require.NoError(f.t, err)
			entry := check.Entry{Log: t.name}
			require.NoError(f.t, json.Unmarshal([]byte(stored.Body), &entry))
			record.Entries = append(record.Entries, entry)
		}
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
