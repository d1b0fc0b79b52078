// Package check owns the judging of a chaos run. It does no I/O.
package check

// A Record is what three independent witnesses saw of a run.
type Record struct {
	// Jobs is what callers saw.
	Jobs []*Job
	// Entries is the tenants' whole audit logs, each oldest first.
	Entries []Entry
	// Starts is what workers logged just before each run.
	Starts []Start
	// MaxRunning is the ceiling on running jobs by log, where there is one.
	MaxRunning map[string]int32
}

// A Job is one that a gateway acknowledged, however many times it was sent.
type Job struct {
	Name        string
	MaxAttempts int32
	Want        Result
	// Cancelled says that its caller cancelled it, perhaps too late.
	Cancelled bool
	// Answers are the final executions that callers were given for it.
	Answers []Answer
}

// A Result is how a program ended.
type Result struct {
	State, Stdout string
}

// An Answer is an ended execution.
type Answer struct {
	Execution string
	Attempt   int32
	Result
}

// An Entry is an audit entry, with the members that the checks read.
type Entry struct {
	Log       string `json:"-"`
	Index     int64
	Type      string
	Execution string
	Attempt   int32
	Worker    string
	State     string
	Uncharged bool
}

// A Start is a run that a worker began. No two incarnations of a worker share a name.
type Start struct {
	Execution string
	Attempt   int32
	Worker    string
}
