//go:build linux

package test

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestABatchLargerThanEveryCeilingFlowsThroughThem(t *testing.T) {
	t.Parallel()
	operator, name := newUser(t, shared), strings.ToLower(rand.Text())
	u := operator.withKey(strings.TrimSpace(operator.sandq("tenants", "create", name, "--queued-jobs", "9", "--running-jobs", "1")))
	require.Regexp(t, name+` +2 +0/1 +0/9 +0/1TiB +5/s`, operator.sandq("tenants", "update", name, "--weight", "2", "--requests-per-second", "5"))
	require.Contains(t, operator.try("", "tenants", "update", name, "--weight", "3", "--running-jobs", "0").stderr, "--running-jobs is 0")

	var input strings.Builder
	var want []string
	for i := range 30 {
		fmt.Fprintf(&input, `{"language": "bash", "code": "echo %d"}`+"\n", i)
		want = append(want, fmt.Sprintln(i))
	}
	ended := u.try(input.String(), "batch", "-")
	require.Zero(t, ended.status, ended.stderr)
	require.Equal(t, want, stdouts(parse(t, ended.stdout)))

	queued, running := 0, 0
	entries := collect(t, u.AuditEntries(t.Context(), &sandqv1.ListAuditEntriesRequest{PageSize: 1000}))
	for i := range entries {
		switch entries[len(entries)-1-i].Type {
		case "execution.accepted":
			queued++
		case "execution.assigned":
			queued, running = queued-1, running+1
		case "execution.handed_back":
			queued, running = queued+1, running-1
		case "execution.finished":
			running--
		}
		require.True(t, queued <= 9+1 && running <= 1, "%d queued and %d running", queued, running) // One may come back.
	}

	operator.sandq("tenants", "update", name, "--stored-bytes", "1KiB")
	require.Regexp(t, `0/1 +0/9 +[0-9.]+KiB/1KiB`, u.sandq("whoami"))
	full := u.try("", "run", "-c", "pass")
	require.Equal(t, 125, full.status)
	require.Contains(t, full.stderr, "quota.stored_bytes")
}

func TestAWorkerIsChosenByItsLabelsListedAndDrained(t *testing.T) {
	t.Parallel()
	database, bus := outsideServices(t)
	control := newShell(t, database, bus, "SANDQ_KEYRING="+filepath.Join(t.TempDir(), "keyring.json"))
	key := control.sandq("init")
	_, way := control.startGateway("127.0.0.1:0")
	way.key = strings.TrimSpace(key)
	u := newUser(t, way)
	control.start("", "scheduler")
	start := func(name string, more ...string) *process {
		return control.start("", append([]string{"worker", "--gateway", way.address, "--worker-name", name, "--worker-cpus=1", "--worker-memory-mb=512"}, more...)...)
	}
	start("plain")
	gpu := start("gpu", "--worker-labels", "gpu=h100,zone=a")
	listed := func(pattern string) {
		gpu.until(t, "the list had "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(u.sandq("workers")) })
	}
	listed(`plain +up `)

	require.Equal(t, "gpu", parse(t, u.sandq("run", "--json", "--memory-mb=64", "--worker-label", "gpu=h100", "-c", "pass"))[0].Worker)
	require.Contains(t, u.try("", "run", "--worker-label", "gpu=h 100", "-c", "pass").stderr, "worker_labels")
	job := endless()
	job.WorkerLabels = map[string]string{"zone": "a"}
	held, err := u.Submit(t.Context(), job)
	require.NoError(t, err)
	listed(`gpu +up +\S+ +1/1 +64/512 +\S+ +1 +0 +\S*python\S* +gpu=h100 zone=a`)

	require.Contains(t, u.try("", "workers", "drain", "nobody").stderr, "not found")
	require.Regexp(t, `gpu +draining`, u.sandq("workers", "drain", "gpu"))
	gpu.until(t, "it drained", func() bool { return strings.Contains(gpu.stderr.String(), "draining") })
	u.sandq("workers", "drain", "gpu")
	require.Len(t, u.audited("worker.drained"), 1)
	u.sandq("cancel", held.Id)
	ended := gpu.wait(t)
	require.Zero(t, ended.status, ended.stderr)
	require.Equal(t, "plain", parse(t, u.sandq("run", "--json", "--memory-mb=64", "-c", "pass"))[0].Worker)
}
