// Package watch owns the judging of a log's latest seal by those seen before. A log that was set back
// to an older seal verifies as well as it ever did: only someone who kept a later one can tell.
package watch

import (
	"encoding/json"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/signing"
)

// A Seen is a seal that has been verified. It is kept with what it says, since the key that signed
// it may not be trusted for ever.
type Seen struct {
	Log   string    `json:"log"`
	Epoch string    `json:"epoch"`
	Size  int64     `json:"size"`
	Root  tlog.Hash `json:"root"`
	// Seal is the evidence, should the log later contradict it.
	Seal string `json:"seal"`
}

// Open verifies a seal.
func Open(trust signing.Trust, note string) (Seen, error) {
	seal, err := trust.OpenSeal(note)
	return Seen{seal.Log, seal.Epoch, seal.Head.N, seal.Head.Hash, note}, err
}

// Extends tells whether a proof shows that the log began as an earlier seal says.
func (s Seen) Extends(earlier Seen, proof tlog.TreeProof) bool {
	return s.Log == earlier.Log && tlog.CheckTree(proof, s.Size, s.Root, earlier.Size, earlier.Root) == nil
}

// A History is seals of one log, oldest first, each extending the one before. Older ones are kept
// ever more sparsely, to tell after a restore how much of what was seen is still there.
type History []Seen

// An Answer is what a server offers for its latest seal.
type Answer struct {
	Latest Seen
	// Proofs has one for each seal in the history.
	Proofs   []tlog.TreeProof
	Restores []ProvenEntry
}

// A ProvenEntry is an entry with its proof in the latest seal.
type ProvenEntry struct {
	Body  []byte
	Proof tlog.RecordProof
}

// An Alarm means that the log contradicts what was seen, and nobody has owned up to it.
type Alarm string

func (a Alarm) Error() string { return string(a) }

// A Restored means that the operator has declared a restore from backup, in the log itself.
type Restored struct {
	// Events are the restores since the last seal seen. The last of them names the epoch.
	Events []audit.LogRestored
	// Kept is the size of the log that came back, and Seen its size when it was last seen.
	Kept, Seen int64
	// Proved is how many of those kept are shown to be as they were seen.
	Proved int64
	// Accepted is the history to go on with, once someone has looked into it.
	Accepted History
}

func (r *Restored) Error() string { return "the log was restored from a backup" }

// Judge returns the history with the latest seal, or else an Alarm or a *Restored.
func (h History) Judge(answer Answer) (History, error) {
	latest := answer.Latest
	if len(h) == 0 {
		return History{latest}, nil
	}
	switch last := h[len(h)-1]; {
	case len(answer.Proofs) < len(h):
		return nil, Alarm("the server gave no proof that the log extends what was seen")
	case latest.Log != last.Log:
		return nil, Alarm(fmt.Sprintf("the seal is of the log %q, but %q was being watched", latest.Log, last.Log))
	case latest.Epoch < last.Epoch:
		return nil, Alarm("the log has been rolled back to before the restore of " + last.Epoch + ", and no restore is declared")
	case latest.Epoch > last.Epoch:
		return nil, h.judgeRestore(answer)
	case latest.Size < last.Size:
		return nil, Alarm(fmt.Sprintf("the log has been rolled back from %d entries to %d, and no restore is declared", last.Size, latest.Size))
	case !latest.Extends(last, answer.Proofs[len(h)-1]):
		return nil, Alarm(fmt.Sprintf("the log's first %d entries are not those that were seen: it has been rewritten, or rolled back and written on, and no restore is declared", last.Size))
	}
	return h.with(latest), nil
}

func (h History) judgeRestore(answer Answer) error {
	latest, last := answer.Latest, h[len(h)-1]
	restored := &Restored{Kept: latest.Size, Seen: last.Size}
	for _, entry := range answer.Restores {
		var event audit.LogRestored
		header, ok := audit.ReadHeader(entry.Body)
		if ok && string(header.Type) == event.Type() && json.Unmarshal(entry.Body, &event) == nil && event.Epoch > last.Epoch &&
			tlog.CheckRecord(entry.Proof, latest.Size, latest.Root, header.Index, tlog.RecordHash(entry.Body)) == nil {
			restored.Events, restored.Kept = append(restored.Events, event), min(restored.Kept, header.Index)
		}
	}
	if len(restored.Events) == 0 || restored.Events[len(restored.Events)-1].Epoch != latest.Epoch {
		return Alarm("the log is in a new epoch, " + latest.Epoch + ", but has no entry that explains it")
	}
	for i, seen := range h {
		if seen.Size > restored.Kept {
			break
		}
		if !latest.Extends(seen, answer.Proofs[i]) {
			return Alarm(fmt.Sprintf("a restore of the first %d entries is declared, but the first %d are not those that were seen", restored.Kept, seen.Size))
		}
		restored.Accepted, restored.Proved = append(restored.Accepted, seen), seen.Size
	}
	restored.Accepted = restored.Accepted.with(latest)
	return restored
}

// with keeps the oldest seal at each power of two of distance, so never more than 64.
func (h History) with(latest Seen) History {
	distance := func(s Seen) int { return bits.Len64(uint64(latest.Size - s.Size)) }
	kept := slices.DeleteFunc(slices.Clone(h), func(s Seen) bool { return s.Size == latest.Size })
	return append(slices.CompactFunc(kept, func(a, b Seen) bool { return distance(a) == distance(b) }), latest)
}
