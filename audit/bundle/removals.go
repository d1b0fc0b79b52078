package bundle

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
)

// These are part of the format. A bundle cites a removal before the first gap that it accounts for,
// and again if it has been forgotten since, so a verifier's memory does not grow with the log.
const (
	rememberedRemovals = 1 << 18
	rememberedExpiries = 16
	rememberedFiles    = 1 << 16
)

// The database counts days in its own time zone, where summer time makes some of them short.
const clockSlack = 3 * time.Hour

// Removals are what the entries cited lately say is lawfully gone. The zero value knows of nothing.
type Removals struct {
	// Each tells whether an admin erased it, and not its age.
	executions map[uuid.UUID]bool
	values     map[audit.Commitment]bool
	expiries   [][]audit.Range
	retention  citation
}

// A citation has the members of all the types of entry that can be cited.
type citation struct {
	audit.RetentionUpdated
	Index      int64              `json:"index"`
	Time       time.Time          `json:"time"`
	Type       string             `json:"type"`
	Before     time.Time          `json:"before"`
	Executions []uuid.UUID        `json:"executions"`
	Values     []audit.Commitment `json:"values"`
	Ranges     []audit.Range      `json:"ranges"`
}

// allows tells whether an expiry kept to one of the periods of the retention cited last. A gateway
// expires by what the database says, so its entry alone would let whoever controls that delete at will.
func (r *Removals) allows(expiry citation, days int32) bool {
	at := expiry.Time.Add(clockSlack)
	return days > 0 && r.retention.Index < expiry.Index &&
		!at.Before(r.retention.EffectiveTime) && !at.AddDate(0, 0, -int(days)).Before(expiry.Before)
}

// Cite takes in an entry, which the caller has authenticated. It tells whether that is an erasure, a
// setting of the retention, or an expiry that the last such setting allows.
func (r *Removals) Cite(entry []byte) bool {
	var event citation
	if json.Unmarshal(entry, &event) != nil {
		return false
	}
	erased := event.Type == audit.ContentErased{}.Type()
	switch {
	case event.Type == audit.RetentionUpdated{}.Type():
		r.retention = event
	case event.Type == audit.EntriesExpired{}.Type() && r.allows(event, r.retention.EntryDays):
		r.expiries = append(r.expiries[max(len(r.expiries)+1-rememberedExpiries, 0):], event.Ranges)
	case erased || event.Type == audit.ContentExpired{}.Type() && r.allows(event, r.retention.ContentDays):
		if r.executions == nil || len(r.executions)+len(r.values) >= rememberedRemovals {
			r.executions, r.values = map[uuid.UUID]bool{}, map[audit.Commitment]bool{}
		}
		for _, id := range event.Executions {
			r.executions[id] = erased
		}
		for _, value := range event.Values {
			r.values[value] = erased
		}
	default:
		return false
	}
	return true
}

// Value tells whether one of an entry's values is accounted for, and if so whether by an erasure.
func (r *Removals) Value(entry audit.Header, member string, commitment audit.Commitment) (erased, found bool) {
	if erased, found = r.values[commitment]; found || !OfExecution(entry, member) {
		return erased, found
	}
	erased, found = r.executions[entry.Execution]
	return erased, found
}

// OfExecution tells whether a member goes with its execution's content. What is known of someone
// who cancelled or read the execution does not.
func OfExecution(entry audit.Header, member string) bool {
	if member == "address" || member == "request" {
		return string(entry.Type) == audit.Accepted{}.Type() || string(entry.Type) == audit.Refused{}.Type()
	}
	return entry.Execution != uuid.Nil
}

// Expired gives the end of a run of expired entries that has the given one, if there is such a run.
func (r *Removals) Expired(index int64) (end int64, found bool) {
	for _, ranges := range slices.Backward(r.expiries) {
		if i, found := slices.BinarySearchFunc(ranges, index, audit.Range.Place); found {
			return ranges[i].End, true
		}
	}
	return 0, false
}

// Files are the digests of the files that a bundle has carried lately, and need not repeat.
type Files map[audit.Digest]struct{}

// First notes a file, and tells whether it has to be carried.
func (f Files) First(digest audit.Digest) bool {
	if _, seen := f[digest]; seen {
		return false
	}
	if len(f) == rememberedFiles {
		clear(f)
	}
	f[digest] = struct{}{}
	return true
}
