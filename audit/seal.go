package audit

// LogRestored records, in every tenant's log, an operator's word that the database was restored from
// a backup. Whatever followed the entry before it, until then, is lost.
type LogRestored struct {
	// Epoch names the history that begins here. It is the time of the declaration, and is in the
	// first line of every later seal.
	Epoch string `json:"epoch"`
	// Explanation is the operator's. It is meant to be read by all and for good, so it is
	// not behind a commitment.
	Explanation string `json:"explanation"`
}

// SigningKeyRotated records, in the operator's log, a change of the key that signs seals.
type SigningKeyRotated struct {
	RetiredKey string `json:"retired_key"`
	NewKey     string `json:"new_key"`
}

// Type implements Event.
func (LogRestored) Type() string { return "log.restored" }

// Type implements Event.
func (SigningKeyRotated) Type() string { return "signing_key.rotated" }
