package audit

import (
	"time"

	"github.com/google/uuid"
)

// TenantCreated is the first entry of a tenant's log. The operator's log has it too.
type TenantCreated struct {
	By      Actor  `json:"by,omitzero"`
	Tenant  string `json:"tenant"`
	Ceiling Limits `json:"ceiling"`
	Quota   Quota  `json:"quota"`
}

// TenantUpdated records the ceiling and quota that a tenant has from now on, in the same two logs.
type TenantUpdated TenantCreated

// A Quota is a tenant's weight, and the ceilings on all its jobs together.
type Quota struct {
	Weight            int32 `json:"weight"`
	RunningJobs       int32 `json:"running_jobs"`
	QueuedJobs        int32 `json:"queued_jobs"`
	RequestsPerSecond int32 `json:"requests_per_second"`
	StoredBytes       int64 `json:"stored_bytes"`
}

// WorkerDrained records, in the operator's log, an order to drain a worker.
type WorkerDrained struct {
	By       Actor     `json:"by"`
	Worker   string    `json:"worker"`
	WorkerID uuid.UUID `json:"worker_id"`
}

// PrincipalCreated records a new principal.
type PrincipalCreated struct {
	By        Actor    `json:"by,omitzero"`
	Principal string   `json:"principal"`
	Roles     []string `json:"roles"`
}

// PrincipalUpdated records the roles that a principal has from now on.
type PrincipalUpdated PrincipalCreated

// KeyCreated records a new API key.
type KeyCreated struct {
	By         Actor     `json:"by,omitzero"`
	Key        uuid.UUID `json:"key"`
	Principal  string    `json:"principal"`
	ExpireTime time.Time `json:"expire_time,omitzero"`
}

// KeyRevoked records the end of an API key.
type KeyRevoked struct {
	By        Actor     `json:"by"`
	Key       uuid.UUID `json:"key"`
	Principal string    `json:"principal"`
}

// Type implements Event.
func (TenantCreated) Type() string { return "tenant.created" }

// Type implements Event.
func (TenantUpdated) Type() string { return "tenant.updated" }

// Type implements Event.
func (WorkerDrained) Type() string { return "worker.drained" }

// Type implements Event.
func (PrincipalCreated) Type() string { return "principal.created" }

// Type implements Event.
func (PrincipalUpdated) Type() string { return "principal.updated" }

// Type implements Event.
func (KeyCreated) Type() string { return "key.created" }

// Type implements Event.
func (KeyRevoked) Type() string { return "key.revoked" }
