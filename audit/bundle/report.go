package bundle

import (
	"fmt"
	"time"

	"github.com/google/uuid"
)

// A Report is what a bundle has been found to prove.
type Report struct {
	Log string `json:"log"`
	// Epoch is empty unless the log has been restored from a backup.
	Epoch string `json:"epoch"`
	// SealedSize and Root are the seal's.
	SealedSize int64  `json:"sealed_size"`
	Root       string `json:"root"`

	Claim     Claim     `json:"claim"`
	Content   Content   `json:"content"`
	Start     time.Time `json:"start,omitzero"`
	End       time.Time `json:"end,omitzero"`
	Execution uuid.UUID `json:"execution,omitzero"`
	// Filter is the server's word for how it chose a selection.
	Filter string `json:"filter,omitempty"`
	// Closed says that an entry from after End shows the period to be over. Otherwise a complete
	// bundle is so only as far as its seal.
	Closed bool `json:"closed"`
	// LastTime is that of the bundle's last entry.
	LastTime string `json:"last_time"`

	// Entries leaves out the two that mark a period's ends.
	Entries        int64 `json:"entries"`
	ExpiredEntries int64 `json:"expired_entries"`
	// Values and Files match their commitments. The other values are lawfully gone.
	Values        int64 `json:"values"`
	Files         int64 `json:"files"`
	ErasedValues  int64 `json:"erased_values"`
	ExpiredValues int64 `json:"expired_values"`

	// Restores are the first 100 restores from backup that the entries record.
	Restores []Restore `json:"restores,omitempty"`
	// Steps are the first 100 entries of a receipt.
	Steps []Step `json:"steps,omitempty"`
}

const maxListed = 100

// A Restore is an entry that begins an epoch.
type Restore struct {
	Index       int64  `json:"index"`
	Epoch       string `json:"epoch"`
	Explanation string `json:"explanation"`
}

// A Step is one entry of a receipt.
type Step struct {
	Index int64  `json:"index"`
	Time  string `json:"time"`
	Type  string `json:"type"`
	// Digests has the SHA-256 of each value, in hex, by its member's name.
	Digests map[string]string `json:"sha256,omitempty"`
}

// A Failure is why a bundle proves nothing. Any other error is one of reading.
type Failure struct {
	// Entry is the index of the first bad entry, or -1 if the fault is not in one.
	Entry int64
	// Line counts from 1, and is 0 for a fault of the whole file.
	Line    int64
	Problem string
}

func (f *Failure) Error() string {
	text := f.Problem
	if f.Entry >= 0 {
		text = fmt.Sprintf("entry %d %s", f.Entry, text)
	}
	if f.Line > 0 {
		text += fmt.Sprintf(" (line %d of the file)", f.Line)
	}
	return text
}

func failure(problem string) error { return &Failure{Entry: -1, Problem: problem} }
