package export

import (
	"bytes"
	"encoding/json"
	"errors"
)

// JSONL is each entry as it is stored, with one more member for its values.
type JSONL struct{ plain }

// plain is a format whose files are records alone.
type plain struct{}

func (plain) Header() []byte { return nil }

func (plain) Footer(int64) []byte { return nil }

// Room keeps a line within what a reader can be expected to hold.
func (JSONL) Room(string) int { return 1 << 20 }

// Append implements Format.
func (JSONL) Append(out *bytes.Buffer, r *Record) error {
	members, isObject := bytes.CutSuffix(r.Body, []byte("}"))
	if !isObject || !json.Valid(r.Body) || bytes.ContainsRune(r.Body, '\n') {
		return errors.New("it is damaged: not one line of JSON")
	}
	out.Write(members)
	if len(r.Values) > 0 {
		out.WriteString(`,"content":`)
		if err := appendJSON(out, r.content()); err != nil {
			return err
		}
		out.Truncate(out.Len() - len("\n"))
	}
	out.WriteString("}\n")
	return nil
}
