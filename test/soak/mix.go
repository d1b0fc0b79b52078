//go:build linux

// Package soak owns the parts of the soak test: the jobs that it runs, and the measures of a worker
// that have to stay flat.
package soak

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A Kind is a sort of job and the way that it has to end. Each first prints its own argument.
type Kind struct {
	name string
	// weight is about how many in a thousand are of this kind.
	weight  int
	job     *sandqv1.Job
	profile string
	state   sandqv1.State
	limit   sandqv1.Limit
	// retires tells that the job's cell is not used again.
	retires bool
}

const (
	succeeded = sandqv1.State_SUCCEEDED
	failed    = sandqv1.State_FAILED
	timedOut  = sandqv1.State_TIMED_OUT
)

func python(code string, settings *sandqv1.Job) *sandqv1.Job {
	return with(&sandqv1.Job{Language: "python", Code: "import sys\nprint(sys.argv[1], flush=True)\n" + code}, settings)
}

func bash(code string, settings *sandqv1.Job) *sandqv1.Job {
	return with(&sandqv1.Job{Language: "bash", Code: "echo $1\n" + code}, settings)
}

func with(job, settings *sandqv1.Job) *sandqv1.Job {
	proto.Merge(job, settings)
	return job
}

func within(limits *sandqv1.Limits) *sandqv1.Job { return &sandqv1.Job{Limits: limits} }

func copying(size int) *sandqv1.Job {
	return &sandqv1.Job{Files: []*sandqv1.InputFile{{Path: "in/a", Text: strings.Repeat("x", size)}}, Outputs: []string{"out"}}
}

const copyFile = "open('out', 'w').write(open('in/a').read())"

var kinds = []Kind{
	{name: "bare", weight: 350, job: python("", nil), profile: "bare", state: succeeded},
	{name: "std", weight: 200, job: python("import re", nil), profile: "std", state: succeeded},
	{name: "wide", weight: 60, job: python("import json", nil), profile: "wide", state: succeeded},
	{name: "data", weight: 15, job: python("import pandas\nassert pandas.Series([1, 2]).sum() == 3", nil), profile: "data", state: succeeded},
	{name: "plot", weight: 2, job: python("import matplotlib.pyplot as p\np.plot([1])", nil), profile: "plot", state: succeeded},
	{name: "cold", weight: 30, job: python("", &sandqv1.Job{ColdStart: true}), state: succeeded},
	{name: "bash", weight: 200, job: bash("read -r a; [[ $a == b ]]", &sandqv1.Job{Stdin: "b\n"}), state: succeeded},
	{name: "node", weight: 5, job: &sandqv1.Job{Language: "javascript", Code: "console.log(process.argv[2])"}, state: succeeded},
	{name: "exception", weight: 30, job: python("1 / 0", nil), profile: "bare", state: failed},
	{name: "small file", weight: 60, job: python(copyFile, copying(100)), profile: "bare", state: succeeded},
	{name: "large file", weight: 3, job: python(copyFile, copying(1<<20)), profile: "bare", state: succeeded},
	{name: "leftovers", weight: 20, job: bash("setsid sleep 999 & : >/tmp/a >/dev/shm/a", nil), state: succeeded},
	{
		name: "loopback", weight: 10, profile: "bare", state: succeeded, retires: true,
		job: python("import _socket\n_socket.socket(2, 2).sendto(b'a', ('127.0.0.1', 9))", nil),
	},
	{
		name: "memory", weight: 3, state: sandqv1.State_MEMORY_EXCEEDED, limit: sandqv1.Limit_MEMORY, profile: "bare",
		job: python("b'x' * (64 << 20)", within(&sandqv1.Limits{MemoryMb: 24})),
	},
	{
		name: "processes", weight: 4, state: failed, limit: sandqv1.Limit_PROCESSES, profile: "bare",
		job: python("import os, time\nfor _ in range(8): os.fork() or time.sleep(999)", within(&sandqv1.Limits{Processes: 3})),
	},
	{
		name: "disk", weight: 4, state: failed, limit: sandqv1.Limit_DISK,
		job: bash("head -c 2M /dev/zero >/tmp/a", within(&sandqv1.Limits{DiskMb: 1})),
	},
	{
		name: "output", weight: 2, state: sandqv1.State_OUTPUT_EXCEEDED, limit: sandqv1.Limit_OUTPUT,
		job: bash("head -c 2M /dev/zero >&2", within(&sandqv1.Limits{OutputMb: 1})),
	},
	{name: "wall time", weight: 1, state: timedOut, limit: sandqv1.Limit_WALL_TIME, job: bash("sleep 999", within(&sandqv1.Limits{WallSeconds: 1}))},
	{name: "CPU time", weight: 1, state: timedOut, limit: sandqv1.Limit_CPU_TIME, job: bash("while :; do :; done", within(&sandqv1.Limits{CpuSeconds: 0.1}))},
}

// Mix gives at least n jobs' kinds in random order, and every kind at least once. With keepCells it
// has none that retires a cell.
func Mix(random *rand.Rand, n int, keepCells bool) (mix []Kind) {
	var usable []Kind
	total := 0
	for _, kind := range kinds {
		if !keepCells || !kind.retires {
			usable, total = append(usable, kind), total+kind.weight
		}
	}
	for _, kind := range usable {
		for range (n*kind.weight + total - 1) / total {
			mix = append(mix, kind)
		}
	}
	random.Shuffle(len(mix), func(i, j int) { mix[i], mix[j] = mix[j], mix[i] })
	return mix
}

// Job gives one of this kind that prints a number.
func (k Kind) Job(number int) *sandqv1.Job {
	return with(&sandqv1.Job{Args: []string{strconv.Itoa(number)}}, k.job)
}

// Check tells what is wrong with the execution of Job(number).
func (k Kind) Check(number int, e *sandqv1.Execution) error {
	type ending struct {
		State           sandqv1.State
		Limit           sandqv1.Limit
		Profile, Stdout string
		FileBytes       int64
	}
	result := e.GetResult()
	want := ending{k.state, k.limit, k.profile, fmt.Sprintln(number), 0}
	got := ending{e.GetState(), result.GetLimitHit(), result.GetWarmProfile(), result.GetStdout(), 0}
	for _, file := range k.job.GetFiles() {
		want.FileBytes += int64(len(file.GetText()))
	}
	for _, file := range result.GetFiles() {
		got.FileBytes += file.GetSize()
	}
	if got != want {
		return fmt.Errorf("a job of the kind %q ended as %+v, not %+v: %s %.500q", k.name, got, want, result.GetMessage(), result.GetStderr())
	}
	return nil
}
