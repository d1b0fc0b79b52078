// Package export owns the formats in which entries leave sandq for other tools: JSON Lines, CSV and
// OCSF. It does no I/O. docs/audit-export.md describes them.
package export

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sandq-dev/sandq/audit"
)

// A Format writes records. A file is its header, its records and its footer.
type Format interface {
	// Room is how many bytes of a member's value the format can hold: 0 if it leaves the member out.
	Room(member string) int
	Header() []byte
	Append(out *bytes.Buffer, r *Record) error
	// Footer is given the size that the log had.
	Footer(size int64) []byte
}

// A Record is an entry, with what is known around it.
type Record struct {
	Body []byte
	// Submitter, Language and EndUser are those of the entry's execution, if it has one.
	Submitter, Language, EndUser string
	Values                       []Value
}

// A Value is what stands behind one of an entry's commitments.
type Value struct {
	Name string
	// Gone says that it was erased or has expired. The fields below are then zero.
	Gone bool
	// Items is the value if it is a list. Otherwise Data is as much of its start as there is room for.
	Items  []string
	Data   []byte
	Size   int64
	Digest audit.Digest
}

func (r *Record) value(name string) Value {
	if i := slices.IndexFunc(r.Values, func(v Value) bool { return v.Name == name }); i >= 0 {
		return r.Values[i]
	}
	return Value{}
}

func (v Value) cut() bool { return int64(len(v.Data)) < v.Size }

func (v Value) sha256() string { return hex.EncodeToString(v.Digest[:]) }

// start is Data without the piece of a character that cutting it may have left.
func (v Value) start() []byte {
	if v.cut() {
		for i := len(v.Data) - 1; i >= max(0, len(v.Data)-utf8.UTFMax); i-- {
			if utf8.RuneStart(v.Data[i]) && !utf8.FullRune(v.Data[i:]) {
				return v.Data[:i]
			}
		}
	}
	return v.Data
}

// entry is the members that CSV and OCSF give a place of their own.
type entry struct {
	Log, Type, Execution string
	Index                int64
	Time                 time.Time
	By                   struct{ Tenant, Principal, Key string }

	Worker, State, Cause, Method, Refusal string
	Attempt                               int32
	ExitCode                              *int32 `json:"exit_code"`
	WallMicros                            int64  `json:"wall_us"`

	// Reason is a word in a summary, and a commitment in some other entries.
	Reason string
	Count  int64
	First  time.Time `json:"first_time"`
	Last   time.Time `json:"last_time"`
}

func (r *Record) parse() (e entry, err error) {
	if err := json.Unmarshal(r.Body, &e); err != nil {
		return e, fmt.Errorf("it is damaged: %w", err)
	}
	return e, nil
}

// appendJSON ends the value with a newline.
func appendJSON(out *bytes.Buffer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
