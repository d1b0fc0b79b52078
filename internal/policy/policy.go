// Package policy owns a tenant's policy file and what its rules make of a job. It stores nothing
// and enforces nothing: the gateway acts on its verdicts.
package policy

import (
	"time"

	"github.com/sandq-dev/sandq/internal/hosts"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Limits on how long a job waits for an approver.
const (
	defaultWait = 24 * time.Hour
	longestWait = 30 * 24 * time.Hour
)

// A Policy is a file that has been read. It is safe for concurrent use. The zero Policy, like an
// empty file, has no rules and allows no host.
type Policy struct {
	rules []*rule
	// What becomes of code that cannot be analysed. Unspecified leaves it to the rules that apply.
	unanalysable sandqv1.Action
	hosts        hosts.List
	wait         time.Duration
}

// HasRules reports whether Check can find anything.
func (p *Policy) HasRules() bool { return len(p.rules) > 0 }

// Hosts returns the network allowlist.
func (p *Policy) Hosts() hosts.List { return p.hosts }

// ApprovalWait returns how long a job waits for an approver before it is rejected.
func (p *Policy) ApprovalWait() time.Duration {
	if p.wait == 0 {
		return defaultWait
	}
	return p.wait
}
