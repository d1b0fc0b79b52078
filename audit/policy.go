package audit

import "time"

// PolicySet records the policy that a tenant has from now on.
type PolicySet struct {
	By      Actor      `json:"by"`
	Version int32      `json:"policy_version"`
	Policy  Commitment `json:"policy,omitzero"`
}

// Held follows the Accepted entry of a job that will not run unless it is approved.
type Held struct {
	ExpireTime time.Time `json:"expire_time"`
}

// Approved records the decision that lets a held job run.
type Approved struct {
	By     Actor      `json:"by"`
	Reason Commitment `json:"reason,omitzero"`
}

// Denied records the decision that rejects a held job. Finished follows.
type Denied Approved

// ApprovalExpired records that nobody decided on a held job in time. Finished follows.
type ApprovalExpired Held

// Type implements Event.
func (PolicySet) Type() string { return "policy.set" }

// Type implements Event.
func (Held) Type() string { return "execution.held" }

// Type implements Event.
func (Approved) Type() string { return "execution.approved" }

// Type implements Event.
func (Denied) Type() string { return "execution.denied" }

// Type implements Event.
func (ApprovalExpired) Type() string { return "execution.approval_expired" }
