package audit

import (
	"bytes"
	"encoding/base64"
	"iter"
	"reflect"
	"strings"
	"sync"
)

// committedNames has the name of every member that is a commitment in some type of entry.
var committedNames = sync.OnceValue(func() map[string]string {
	names := map[string]string{}
	var gather func(reflect.Type)
	gather = func(t reflect.Type) {
		for field := range t.Fields() {
			if field.Type == reflect.TypeFor[Commitment]() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				names[name] = name
			} else if field.Type.Kind() == reflect.Struct {
				gather(field.Type)
			}
		}
	}
	for _, event := range events {
		gather(reflect.TypeOf(event))
	}
	return names
})

// Commitments gives an entry's commitments in their order, each with its member's name. Text within
// a value is never taken for one, because there a quote has a backslash before it.
func (h Header) Commitments() iter.Seq2[string, Commitment] {
	const width = 43 // Of 32 bytes in unpadded base64.
	return func(yield func(string, Commitment) bool) {
		for rest := h.Members; ; {
			before, after, found := bytes.Cut(rest, []byte(`":"`))
			if !found {
				return
			}
			if rest = after; len(after) <= width || after[width] != '"' {
				continue
			}
			name, known := committedNames()[string(before[bytes.LastIndexByte(before, '"')+1:])]
			var c Commitment
			if _, err := base64.RawURLEncoding.Decode(c[:], after[:width]); known && err == nil && !yield(name, c) {
				return
			}
		}
	}
}
