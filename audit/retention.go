package audit

import (
	"time"

	"github.com/google/uuid"
)

// MaxListed is the most executions, files or ranges that one entry lists.
const MaxListed = 1000

// RetentionUpdated records how long a tenant's record is kept. Zero days is for ever.
type RetentionUpdated struct {
	By          Actor `json:"by"`
	ContentDays int32 `json:"content_days"`
	EntryDays   int32 `json:"entry_days"`
	// EffectiveTime is the time before which nothing expires.
	EffectiveTime time.Time `json:"effective_time,omitzero"`
}

// HoldCreated records a legal hold on whatever matches all of its members that are set.
type HoldCreated struct {
	By         Actor       `json:"by"`
	Hold       uuid.UUID   `json:"hold"`
	Executions []uuid.UUID `json:"executions,omitempty"`
	Principal  string      `json:"principal,omitempty"`
	StartTime  time.Time   `json:"start_time,omitzero"`
	EndTime    time.Time   `json:"end_time,omitzero"`
	// Subject stands for a JSON object with end_user, labels or both.
	Subject Commitment `json:"subject,omitzero"`
	Reason  Commitment `json:"reason,omitzero"`
}

// HoldReleased records the end of a legal hold.
type HoldReleased struct {
	By     Actor      `json:"by"`
	Hold   uuid.UUID  `json:"hold"`
	Reason Commitment `json:"reason,omitzero"`
}

// ContentErased records that nothing opens the commitments of some executions any more, because an
// admin asked for that. A large erasure takes several entries.
type ContentErased struct {
	By      Actor     `json:"by"`
	Erasure uuid.UUID `json:"erasure"`
	// ChosenBy names the fields that the executions were chosen by. Their values are kept nowhere.
	ChosenBy   []string    `json:"chosen_by"`
	Reason     Commitment  `json:"reason,omitzero"`
	Executions []uuid.UUID `json:"executions,omitempty"`
	// Values are commitments in other entries, to searches and holds that named what was erased.
	Values []Commitment `json:"values,omitempty"`
}

// ContentExpired records content that was deleted for its age.
type ContentExpired struct {
	// Before is where the tenant's period for content began.
	Before     time.Time   `json:"before"`
	Executions []uuid.UUID `json:"executions,omitempty"`
	Files      []uuid.UUID `json:"files,omitempty"`
}

// FileDeleted records the end of an upload.
type FileDeleted struct {
	By   Actor     `json:"by"`
	File uuid.UUID `json:"file"`
}

// A Range is the indexes from Start up to End, which it leaves out.
type Range struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

// EntriesExpired records sealed entries that were deleted for their age. Their leaf hashes stay.
type EntriesExpired struct {
	// Before is where the tenant's period for entries began.
	Before time.Time `json:"before"`
	// Ranges are in order, and do not touch.
	Ranges []Range `json:"ranges"`
}

// Permanent lists the types of entry that never expire, so that whatever is missing from a log has
// an entry that accounts for it, and a watcher can learn of every restore and change of key.
func Permanent() []string {
	return []string{
		RetentionUpdated{}.Type(), HoldCreated{}.Type(), HoldReleased{}.Type(),
		ContentErased{}.Type(), ContentExpired{}.Type(), EntriesExpired{}.Type(),
		LogRestored{}.Type(), SigningKeyRotated{}.Type(),
	}
}

// Type implements Event.
func (RetentionUpdated) Type() string { return "retention.updated" }

// Type implements Event.
func (HoldCreated) Type() string { return "hold.created" }

// Type implements Event.
func (HoldReleased) Type() string { return "hold.released" }

// Type implements Event.
func (ContentErased) Type() string { return "content.erased" }

// Type implements Event.
func (ContentExpired) Type() string { return "content.expired" }

// Type implements Event.
func (FileDeleted) Type() string { return "file.deleted" }

// Type implements Event.
func (EntriesExpired) Type() string { return "entries.expired" }
