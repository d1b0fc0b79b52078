package audit

import "github.com/google/uuid"

// An Actor is who caused an event. It is zero for "sandq init", which has no key.
type Actor struct {
	// Tenant is given only where it is not the log's own.
	Tenant    string     `json:"tenant,omitempty"`
	Principal string     `json:"principal"`
	Key       uuid.UUID  `json:"key"`
	Address   Commitment `json:"address,omitzero"`
}

// A Position is a job's place in a batch.
type Position struct {
	Batch uuid.UUID `json:"id"`
	Index int32     `json:"index"`
}

// Limits are those of a job, or a tenant's ceiling on them.
type Limits struct {
	WallSeconds float64 `json:"wall_seconds"`
	CPUSeconds  float64 `json:"cpu_seconds"`
	MemoryMB    int32   `json:"memory_mb"`
	CPUs        int32   `json:"cpus"`
	Processes   int32   `json:"processes"`
	DiskMB      int32   `json:"disk_mb"`
	OutputMB    int32   `json:"output_mb"`
}

// Accepted records a job that will be run.
type Accepted struct {
	By           Actor      `json:"by"`
	Position     Position   `json:"batch,omitzero"`
	Language     string     `json:"language,omitempty"`
	Limits       Limits     `json:"limits,omitzero"`
	MaxAttempts  int32      `json:"max_attempts,omitempty"`
	ColdStart    bool       `json:"cold_start,omitempty"`
	Code         Commitment `json:"code,omitzero"`
	Stdin        Commitment `json:"stdin,omitzero"`
	Args         Commitment `json:"args,omitzero"`
	Env          Commitment `json:"env,omitzero"`
	InputFiles   Commitment `json:"input_files,omitzero"`
	OutputGlobs  Commitment `json:"output_globs,omitzero"`
	Labels       Commitment `json:"labels,omitzero"`
	EndUser      Commitment `json:"end_user,omitzero"`
	WorkerLabels Commitment `json:"worker_labels,omitzero"`
	// Folders are the checkpoint and the volumes, as the job is to find them.
	Folders Commitment `json:"folders,omitzero"`
	// RuntimeName is left out for the language's usual runtime.
	RuntimeName   string     `json:"runtime_name,omitempty"`
	CompileLimits *Limits    `json:"compile_limits,omitempty"`
	Grading       *Grading   `json:"grading,omitempty"`
	CompileFlags  Commitment `json:"compile_flags,omitzero"`
	TestCode      Commitment `json:"test_code,omitzero"`
	Cases         Commitment `json:"cases,omitzero"`
	CheckerCode   Commitment `json:"checker_code,omitzero"`
	OutputSchema  Commitment `json:"output_schema,omitzero"`
	Hosts         Commitment `json:"hosts,omitzero"`
	// Secrets are names. No value is ever committed to.
	Secrets Commitment `json:"secrets,omitzero"`
	// IdleSeconds is set for the job that is a session, and Session for a call in one.
	IdleSeconds   float64    `json:"idle_seconds,omitempty"`
	Session       uuid.UUID  `json:"session,omitzero"`
	PolicyVersion int32      `json:"policy_version,omitempty"`
	Findings      Commitment `json:"findings,omitzero"`
}

// Grading is how a job's cases are judged.
type Grading struct {
	Comparison         string  `json:"comparison,omitempty"`
	Tolerance          float64 `json:"tolerance,omitempty"`
	StopAtFirstFailure bool    `json:"stop_at_first_failure,omitempty"`
	CheckerRuntime     string  `json:"checker_runtime,omitempty"`
	CheckerLimits      Limits  `json:"checker_limits,omitzero"`
}

// Compilation is how compiling went.
type Compilation struct {
	ExitCode   int32 `json:"exit_code"`
	WallMicros int64 `json:"wall_us,omitempty"`
	CPUMicros  int64 `json:"cpu_us,omitempty"`
	Cached     bool  `json:"cached,omitempty"`
}

// Refused records a job that is kept but will never run. The Finished entry that follows commits
// to the reason. One that a policy denied is kept whole, and of an invalid one little but its code.
type Refused Accepted

// Assigned records an attempt, before its worker hears of it.
type Assigned struct {
	Attempt int32  `json:"attempt"`
	Worker  string `json:"worker"`
	// Runtime is the digest of the runtime that the worker offers for the job, and CheckerRuntime of that for its checker.
	Runtime        string `json:"runtime"`
	CheckerRuntime string `json:"checker_runtime,omitempty"`
}

// HandedBack records an attempt that its worker gave up without starting it.
type HandedBack struct {
	Attempt int32  `json:"attempt"`
	Worker  string `json:"worker"`
}

// Lost records an attempt that may have run, and of which no result is expected.
type Lost struct {
	Attempt int32  `json:"attempt"`
	Worker  string `json:"worker"`
	// Cause is a fixed phrase of sandq's. An entry cannot be erased, so it never quotes an error,
	// which might quote the job.
	Cause string `json:"cause"`
	// Uncharged says that it does not count against max_attempts: an orderly shutdown stopped it, or
	// it was beside a job that is suspected of killing workers.
	Uncharged bool `json:"uncharged,omitempty"`
}

// Stale records a result that came after its attempt was given up, and was discarded.
type Stale struct {
	Attempt int32  `json:"attempt"`
	Worker  string `json:"worker"`
	State   string `json:"state"`
}

// Saved records that an attempt's checkpoint or volumes were stored, and differed from before.
type Saved struct {
	Attempt int32 `json:"attempt"`
	// Save counts the execution's saves, from 1.
	Save  int32      `json:"save"`
	Trees Commitment `json:"trees,omitzero"`
}

// VolumeDeleted records the end of a volume. Its name is a caller's text, so the volume is told by
// the execution that last changed it.
type VolumeDeleted struct {
	By         Actor     `json:"by"`
	LastWriter uuid.UUID `json:"last_writer,omitzero"`
}

// Cancelled records a request to stop an execution. Finished tells how it did end.
type Cancelled struct {
	By Actor `json:"by"`
}

// Finished records an execution's one result.
type Finished struct {
	State           string       `json:"state"`
	Attempt         int32        `json:"attempt"`
	Worker          string       `json:"worker,omitempty"`
	ExitCode        int32        `json:"exit_code"`
	Signal          int32        `json:"signal,omitempty"`
	LimitHit        string       `json:"limit_hit,omitempty"`
	WallMicros      int64        `json:"wall_us,omitempty"`
	CPUMicros       int64        `json:"cpu_us,omitempty"`
	PeakMemoryBytes int64        `json:"peak_memory_bytes,omitempty"`
	WarmProfile     string       `json:"warm_profile,omitempty"`
	StdoutDropped   int64        `json:"stdout_dropped_bytes,omitempty"`
	StderrDropped   int64        `json:"stderr_dropped_bytes,omitempty"`
	FilesTruncated  bool         `json:"files_truncated,omitempty"`
	Stdout          Commitment   `json:"stdout,omitzero"`
	Stderr          Commitment   `json:"stderr,omitzero"`
	OutputFiles     Commitment   `json:"output_files,omitzero"`
	Message         Commitment   `json:"message,omitzero"`
	Compilation     *Compilation `json:"compile,omitempty"`
	CompilerOutput  Commitment   `json:"compiler_output,omitzero"`
	CaseResults     Commitment   `json:"case_results,omitzero"`
	Shown           Commitment   `json:"shown,omitzero"`
}

// Type implements Event.
func (Accepted) Type() string { return "execution.accepted" }

// Type implements Event.
func (Refused) Type() string { return "execution.refused" }

// Type implements Event.
func (Assigned) Type() string { return "execution.assigned" }

// Type implements Event.
func (HandedBack) Type() string { return "execution.handed_back" }

// Type implements Event.
func (Lost) Type() string { return "execution.lost" }

// Type implements Event.
func (Stale) Type() string { return "execution.stale" }

// Type implements Event.
func (Saved) Type() string { return "execution.saved" }

// Type implements Event.
func (VolumeDeleted) Type() string { return "volume.deleted" }

// Type implements Event.
func (Cancelled) Type() string { return "execution.cancelled" }

// Type implements Event.
func (Finished) Type() string { return "execution.finished" }
