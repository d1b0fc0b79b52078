// Package audit owns the format of the audit trail: the entries, the commitments that stand in
// them for erasable content, and their MACs. It touches no database and no network, so that a
// verifier can be built from it alone. docs/audit.md describes the format.
package audit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// Version is the "v" of every entry written today.
const Version = 1

// Of fixed width, so that times sort as text.
const timeLayout = "2006-01-02T15:04:05.000000Z"

// An Entry is an event at its place in a log.
type Entry struct {
	// Log is the name of the tenant.
	Log string
	// Index counts from 0, without gaps.
	Index int64
	// Time is never earlier than that of the entry before.
	Time time.Time
	// Execution is zero unless the event happened to one.
	Execution uuid.UUID
	Event     Event
}

// An Event is what happened. Its JSON members follow those that all entries have.
type Event interface {
	Type() string
}

type header struct {
	Version   int       `json:"v"`
	Log       string    `json:"log"`
	Index     int64     `json:"index"`
	Time      string    `json:"time"`
	Type      string    `json:"type"`
	Execution uuid.UUID `json:"execution,omitzero"`
}

// Marshal gives the entry as one line of JSON, without a newline. Those bytes are what is stored,
// authenticated and hashed: an entry is never serialised a second time.
func (e Entry) Marshal() ([]byte, error) {
	line, err := json.Marshal(header{Version, e.Log, e.Index, e.Time.UTC().Format(timeLayout), e.Event.Type(), e.Execution})
	if err != nil {
		return nil, fmt.Errorf("serialising an entry's header: %w", err)
	}
	event, err := json.Marshal(e.Event)
	if err != nil {
		return nil, fmt.Errorf("serialising %s: %w", e.Event.Type(), err)
	}
	// Both are objects with at least one member, so "}{" between them becomes ",".
	line[len(line)-1] = ','
	return append(line, event[1:]...), nil
}

// MAC authenticates a serialised entry, and with it the log and index that the entry states.
func MAC(key, line []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(line)
	return mac.Sum(nil)
}
