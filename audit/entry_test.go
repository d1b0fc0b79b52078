package audit_test

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/audit"
)

// examples has every type and every member, and some of the sparest forms. New ones go at the end.
func examples() []audit.Event {
	commit := func(field string) audit.Commitment { return audit.Salt{1}.Opening(field).Commit(audit.Text("value")) }
	key := uuid.MustParse("0199aaaa-0000-7000-8000-000000000001")
	by := audit.Actor{Principal: "ann", Key: key, Address: commit("address")}
	place := audit.Position{Batch: uuid.MustParse("0199aaaa-0000-7000-8000-000000000002")}
	limits := audit.Limits{WallSeconds: 1.5, CPUSeconds: 3, MemoryMB: 1024, CPUs: 2, Processes: 256, DiskMB: 128, OutputMB: 16}
	quota := audit.Quota{Weight: 2, RunningJobs: 10, QueuedJobs: 1000, RequestsPerSecond: 50, StoredBytes: 1 << 40}
	ids, when := []uuid.UUID{uuid.MustParse("0199aaaa-0000-7000-8000-000000000003")}, time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)
	return []audit.Event{
		audit.Accepted{
			By: by, Position: place, Language: "python", Limits: limits, MaxAttempts: 3, ColdStart: true,
			Code: commit("code"), Stdin: commit("stdin"), Args: commit("args"), Env: commit("env"), InputFiles: commit("input_files"),
			OutputGlobs: commit("output_globs"), Labels: commit("labels"), EndUser: commit("end_user"), WorkerLabels: commit("worker_labels"),
		},
		audit.Refused{By: by, Position: place, Language: "bash", Labels: commit("labels"), EndUser: commit("end_user")},
		audit.Assigned{Attempt: 1, Worker: "w1", Runtime: "sha256:ab"},
		audit.HandedBack{Attempt: 1, Worker: "w1"},
		audit.Lost{Attempt: 2, Worker: "w2", Cause: "the worker fell silent"},
		audit.Stale{Attempt: 2, Worker: "w2", State: "SUCCEEDED"},
		audit.Cancelled{By: by},
		audit.Finished{
			State: "TIMED_OUT", Attempt: 3, Worker: "w3", ExitCode: 137, Signal: 9, LimitHit: "WALL_TIME", WallMicros: 1500000,
			CPUMicros: 900, PeakMemoryBytes: 4096, WarmProfile: "std", StdoutDropped: 1, StderrDropped: 2, FilesTruncated: true,
			Stdout: commit("stdout"), Stderr: commit("stderr"), OutputFiles: commit("output_files"), Message: commit("message"),
		},
		audit.TenantCreated{By: audit.Actor{Tenant: "operator", Principal: "ann", Key: key}, Tenant: "acme", Ceiling: limits, Quota: quota},
		audit.PrincipalCreated{By: by, Principal: "bob", Roles: []string{"SUBMITTER", "AUDITOR"}},
		audit.PrincipalUpdated{By: by, Principal: "bob", Roles: []string{}},
		audit.KeyCreated{By: by, Key: key, Principal: "bob", ExpireTime: when},
		audit.KeyRevoked{By: by, Key: key, Principal: "bob"},
		audit.TenantUpdated{By: by, Tenant: "acme", Ceiling: limits, Quota: quota},
		audit.WorkerDrained{By: by, Worker: "w1", WorkerID: key},

		audit.Accepted{By: by, Language: "bash", Limits: limits, MaxAttempts: 1},
		audit.Finished{State: "SUCCEEDED", Attempt: 1, Worker: "w1"},
		audit.KeyCreated{Key: key, Principal: "admin"},

		audit.TrailRead{By: by, Method: "ListAuditEntries", Request: commit("request")},
		audit.ExecutionRead{By: by, Method: "GetExecution", Owner: "bob"},
		audit.ListRead{By: by, Executions: ids},
		audit.BatchRead{By: by, Batch: place.Batch, Owner: "bob"},
		audit.AuthFailed{Reason: "unknown_key", Count: 900, First: when, Last: when, Addresses: commit("addresses"), MoreAddresses: true},
		audit.CallsRefused{By: audit.Actor{Principal: "ann", Key: key}, Method: "CreateKey", Reason: "role", Count: 1, First: when, Last: when},
		audit.RetentionUpdated{By: by, ContentDays: 30, EntryDays: 365, EffectiveTime: when},
		audit.HoldCreated{
			By: by, Hold: key, Executions: ids, Principal: "bob", StartTime: when, EndTime: when,
			Subject: commit("subject"), Reason: commit("reason"),
		},
		audit.HoldReleased{By: by, Hold: key, Reason: commit("reason")},
		audit.ContentErased{By: by, Erasure: key, ChosenBy: []string{"end_user"}, Reason: commit("reason"), Executions: ids},
		audit.ContentExpired{Before: when, Executions: ids, Files: ids},
		audit.FileDeleted{By: by, File: key},
		audit.EntriesExpired{Before: when, Ranges: []audit.Range{{Start: 3, End: 9}}},
		audit.LogRestored{Epoch: "20400101T000000Z", Explanation: "a disk failed"},
		audit.SigningKeyRotated{RetiredKey: "old", NewKey: "new"},
		audit.Refused{By: by, Language: "bash", Code: commit("code")},
		audit.Saved{Attempt: 1, Save: 2, Trees: commit("trees")},
		audit.VolumeDeleted{By: by, LastWriter: ids[0]},
		audit.Accepted{By: by, Language: "bash", Limits: limits, MaxAttempts: 1, Folders: commit("folders")},
		audit.ContentErased{By: by, Erasure: key, ChosenBy: []string{"labels"}, Values: []audit.Commitment{commit("request")}},
		audit.Accepted{
			By: by, Language: "c", Limits: limits, MaxAttempts: 1, RuntimeName: "gcc-14", CompileLimits: &limits,
			Grading:      &audit.Grading{Comparison: "FLOATS", Tolerance: 0.5, StopAtFirstFailure: true, CheckerRuntime: "python", CheckerLimits: limits},
			CompileFlags: commit("compile_flags"), TestCode: commit("test_code"), Cases: commit("cases"), CheckerCode: commit("checker_code"),
		},
		audit.Assigned{Attempt: 1, Worker: "w1", Runtime: "sha256:ab", CheckerRuntime: "sha256:cd"},
		audit.Finished{
			State: "FAILED", Attempt: 1, Worker: "w1", Compilation: &audit.Compilation{WallMicros: 2, CPUMicros: 1, Cached: true},
			CompilerOutput: commit("compiler_output"), CaseResults: commit("case_results"),
		},
		audit.PolicySet{By: by, Version: 2, Policy: commit("policy")},
		audit.Refused{By: by, Language: "bash", Limits: limits, MaxAttempts: 3, Code: commit("code"), PolicyVersion: 2, Findings: commit("findings")},
		audit.Held{ExpireTime: when},
		audit.Approved{By: by},
		audit.Denied{By: by, Reason: commit("reason")},
		audit.ApprovalExpired{ExpireTime: when},
		audit.ConnectionAllowed{Attempt: 1, Number: 1, Destination: commit("destination"), Resolved: commit("resolved")},
		audit.ConnectionRefused{Attempt: 1, Number: 2, Refusal: "PRIVATE_ADDRESS", Destination: commit("destination"), Resolved: commit("resolved")},
		audit.ConnectionRefused{Attempt: 1, Number: 3, Refusal: "NOT_ALLOWED", Count: 900},
		audit.SecretSet{By: by, Secret: "API_TOKEN"},
		audit.SecretDeleted{By: by, Secret: "API_TOKEN"},
	}
}

// Entries that are already stored cannot be rewritten, so neither may the lines of this file.
func TestTheFormatHasNotChanged(t *testing.T) {
	t.Parallel()
	var lines strings.Builder
	var types []string
	for i, event := range examples() {
		entry := audit.Entry{Log: "acme", Index: int64(i), Time: time.Date(2035, 3, 25, 14, 0, 0, 120000000, time.FixedZone("", 7200)), Event: event}
		if strings.HasPrefix(event.Type(), "execution.") || strings.HasPrefix(event.Type(), "connection.") {
			entry.Execution = uuid.MustParse("0199aaaa-0000-7000-8000-000000000003")
		}
		line, err := entry.Marshal()
		require.NoError(t, err)
		lines.Write(append(line, '\n'))
		types = append(types, event.Type())
	}
	golden, err := os.ReadFile("testdata/v1.jsonl")
	require.NoError(t, err)
	require.Equal(t, string(golden), lines.String())
	require.ElementsMatch(t, audit.Types(), slices.Compact(slices.Sorted(slices.Values(types))), "every type needs an example")
}

func TestEveryEventInTheSourceIsAType(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	declaration := regexp.MustCompile(`\) Type\(\) string \{ return "([a-z_.]+)" }`)
	var declared []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			declared = append(declared, string(match[1]))
		}
	}
	require.ElementsMatch(t, declared, audit.Types())
}

func TestTheManualListsEveryTypeWithItsMembers(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/audit-entries.md")
	require.NoError(t, err)
	for _, event := range examples() {
		row := regexp.MustCompile("(?m)^\\| `" + regexp.QuoteMeta(event.Type()) + "` \\|.*\\|(.*)\\|").FindSubmatch(manual)
		require.NotNil(t, row, "docs/audit-entries.md has no row for %s", event.Type())
		encoded, err := json.Marshal(event)
		require.NoError(t, err)
		var members map[string]any
		require.NoError(t, json.Unmarshal(encoded, &members))
		for member := range members {
			require.Regexp(t, `\b`+member+`\b`, string(row[1]), event.Type())
		}
	}
}

func TestTheMACIsHMACSHA256(t *testing.T) {
	t.Parallel()
	// From: printf line | openssl dgst -sha256 -hmac key
	require.Equal(t, "145bd4759492e88965c2aead9c9d3f3c6a59fd564d0598f25e3d5195d630c3dc", hex.EncodeToString(audit.MAC([]byte("key"), []byte("line"))))
}

func TestNoTextBreaksAnEntryOrItsLine(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		sent := audit.Finished{Worker: rapid.String().Draw(t, "worker")}
		sent.Stdout = audit.NewSalt().Opening("stdout").Commit(audit.Text(sent.Worker))
		line, err := audit.Entry{Log: "acme", Event: sent}.Marshal()
		require.NoError(t, err)
		require.False(t, strings.ContainsAny(string(line), "\n\r\x00"))
		var read audit.Finished
		require.NoError(t, json.Unmarshal(line, &read))
		require.Equal(t, sent, read)
	})
}

func TestDifferentListsNeverShareADigest(t *testing.T) {
	t.Parallel()
	lists := [][]string{{}, {""}, {"", ""}, {"a", "b"}, {"ab"}, {"b", "a"}, {"a,1:b"}, {"1:a,1:b,"}, {"0:,"}}
	seen := map[audit.Digest]bool{}
	for _, list := range lists {
		seen[audit.List(list)] = true
	}
	require.Len(t, seen, len(lists))
}

func TestTheSameValueLooksDifferentInEachFieldAndExecution(t *testing.T) {
	t.Parallel()
	salt, value := audit.NewSalt(), audit.Text("yes")
	require.NotEqual(t, salt.Opening("stdin").Commit(value), salt.Opening("stdout").Commit(value))
	require.NotEqual(t, salt.Opening("stdin").Commit(value), audit.NewSalt().Opening("stdin").Commit(value))
}
