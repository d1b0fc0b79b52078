package store

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func acceptedEvent(job *Submission) audit.Accepted {
	spec, salt := job.Spec, job.salt
	event := audit.Accepted{
		By:            job.By.salted(salt),
		Position:      job.Position,
		Language:      job.Language,
		Limits:        auditLimits(spec.GetLimits()),
		MaxAttempts:   job.MaxAttempts,
		ColdStart:     spec.GetColdStart(),
		Code:          salt.Opening("code").Commit(contentDigest(spec.GetCode())),
		Stdin:         salt.Opening("stdin").Commit(contentDigest(spec.GetStdin())),
		Args:          salt.Opening("args").Commit(audit.List(spec.GetArgs())),
		Env:           salt.Opening("env").Commit(audit.List(spec.GetEnv())),
		InputFiles:    salt.Opening("input_files").Commit(filesMember(spec.GetFiles()).Digest),
		OutputGlobs:   salt.Opening("output_globs").Commit(audit.List(spec.GetOutputs())),
		Labels:        salt.Opening("labels").Commit(labelsMember(job.Labels).Digest),
		EndUser:       salt.Opening("end_user").Commit(audit.Text(job.EndUser)),
		WorkerLabels:  salt.Opening("worker_labels").Commit(audit.Text(spec.GetWorkerLabels())),
		Folders:       salt.Opening("folders").Commit(audit.List(folderItems(spec.GetFolders()))),
		RuntimeName:   spec.GetRuntime(),
		IdleSeconds:   spec.GetHosting().GetIdle().AsDuration().Seconds(),
		PolicyVersion: spec.GetPolicyVersion(),
	}
	copy(event.Session[:], spec.GetSessionId())
	// Each commitment costs two hashes, even of nothing, and most jobs have none of these.
	if c := spec.GetCompile(); c != nil {
		event.CompileLimits, event.CompileFlags = new(auditLimits(c.GetLimits())), salt.Opening("compile_flags").Commit(audit.List(c.GetFlags()))
	}
	if tests := spec.GetTestCode(); tests != nil {
		event.TestCode = salt.Opening("test_code").Commit(contentDigest(tests))
	}
	if g := spec.GetGrading(); g != nil {
		event.Grading = auditGrading(g)
		event.Cases = salt.Opening("cases").Commit(contentDigest(g.GetCases()))
		event.CheckerCode = salt.Opening("checker_code").Commit(contentDigest(g.GetChecker().GetCode()))
	}
	if schema := spec.GetOutputSchema(); schema != nil {
		event.OutputSchema = salt.Opening("output_schema").Commit(contentDigest(schema))
	}
	if hosts := spec.GetHosts(); len(hosts) > 0 {
		event.Hosts = salt.Opening("hosts").Commit(audit.List(hosts))
	}
	if names := spec.GetSecrets(); len(names) > 0 {
		event.Secrets = salt.Opening("secrets").Commit(audit.List(names))
	}
	if findings := spec.GetFindings(); len(findings) > 0 {
		event.Findings = salt.Opening("findings").Commit(findingsMember(findings).Digest)
	}
	return event
}

func auditGrading(g *fleetv1.Grading) *audit.Grading {
	grading := &audit.Grading{
		Tolerance: g.GetTolerance(), StopAtFirstFailure: g.GetStopAtFirstFailure(),
		CheckerRuntime: g.GetChecker().GetRuntime(), CheckerLimits: auditLimits(g.GetChecker().GetLimits()),
	}
	if g.GetComparison() != sandqv1.Comparison_COMPARISON_UNSPECIFIED {
		grading.Comparison = g.GetComparison().String()
	}
	return grading
}

func refusedEvent(job *Submission) audit.Refused { return audit.Refused(acceptedEvent(job)) }

func finishedEvent(e *Ending, salt audit.Salt) audit.Finished {
	o := e.Outcome
	event := audit.Finished{
		State:           o.GetState().String(),
		Attempt:         e.Attempt,
		Worker:          e.Worker,
		ExitCode:        o.GetExitCode(),
		Signal:          o.GetSignal(),
		WallMicros:      o.GetWallTime().AsDuration().Microseconds(),
		CPUMicros:       o.GetCpuTime().AsDuration().Microseconds(),
		PeakMemoryBytes: o.GetPeakMemoryBytes(),
		WarmProfile:     o.GetWarmProfile(),
		StdoutDropped:   o.GetStdoutDroppedBytes(),
		StderrDropped:   o.GetStderrDroppedBytes(),
		FilesTruncated:  o.GetFilesTruncated(),
		Stdout:          salt.Opening("stdout").Commit(contentDigest(o.GetStdout())),
		Stderr:          salt.Opening("stderr").Commit(contentDigest(o.GetStderr())),
		OutputFiles:     salt.Opening("output_files").Commit(filesMember(o.GetFiles()).Digest),
		Message:         salt.Opening("message").Commit(audit.Text(o.GetMessage())),
	}
	if o.GetLimitHit() != sandqv1.Limit_LIMIT_UNSPECIFIED {
		event.LimitHit = o.GetLimitHit().String()
	}
	if c := o.GetCompilation(); c != nil {
		event.Compilation = &audit.Compilation{
			ExitCode: c.GetExitCode(), WallMicros: c.GetWallTime().AsDuration().Microseconds(), CPUMicros: c.GetCpuTime().AsDuration().Microseconds(), Cached: c.GetCached(),
		}
		event.CompilerOutput = salt.Opening("compiler_output").Commit(sha256.Sum256(c.GetOutput()))
	}
	if cases := o.GetCases(); cases != nil {
		event.CaseResults = salt.Opening("case_results").Commit(contentDigest(cases))
	}
	if shown := o.GetShown(); shown != nil {
		event.Shown = salt.Opening("shown").Commit(contentDigest(shown))
	}
	return event
}

func contentDigest(content *fleetv1.Content) (digest audit.Digest) {
	if copy(digest[:], content.GetDigest()) > 0 {
		return digest
	}
	return sha256.Sum256(content.GetInline())
}

func savedEvent(attempt, number int32, folders []*fleetv1.Folder, salt audit.Salt) audit.Saved {
	return audit.Saved{Attempt: attempt, Save: number, Trees: salt.Opening("trees").Commit(audit.List(folderItems(folders)))}
}

func folderItems(folders []*fleetv1.Folder) (items []string) {
	for _, folder := range folders {
		digest := contentDigest(folder.GetTree())
		items = append(items, folder.GetVolume(), hex.EncodeToString(digest[:]), strconv.FormatBool(folder.GetReadOnly()))
	}
	return items
}

func auditLimits(l *sandqv1.Limits) audit.Limits {
	return audit.Limits{
		WallSeconds: l.GetWallSeconds(),
		CPUSeconds:  l.GetCpuSeconds(),
		MemoryMB:    l.GetMemoryMb(),
		CPUs:        l.GetCpus(),
		Processes:   l.GetProcesses(),
		DiskMB:      l.GetDiskMb(),
		OutputMB:    l.GetOutputMb(),
	}
}

func tenantEvent(by audit.Actor, tenant *sandqv1.Tenant) audit.TenantCreated {
	q := tenant.GetQuota()
	return audit.TenantCreated{By: by, Tenant: tenant.GetName(), Ceiling: auditLimits(tenant.GetCeiling()), Quota: audit.Quota{
		Weight:            q.GetWeight(),
		RunningJobs:       q.GetRunningJobs(),
		QueuedJobs:        q.GetQueuedJobs(),
		RequestsPerSecond: q.GetRequestsPerSecond(),
		StoredBytes:       q.GetStoredBytes(),
	}}
}
