package audit

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"hash"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// A Header is what every entry begins with. Its slices point into the entry.
type Header struct {
	Log   []byte
	Index int64
	// Time is as AppendTime writes it.
	Time      []byte
	Type      []byte
	Execution uuid.UUID
	// Members is the rest of the line.
	Members []byte
}

// AppendTime writes a time as entries have it, which sorts as text.
func AppendTime(text []byte, t time.Time) []byte { return t.UTC().AppendFormat(text, timeLayout) }

// ReadHeader reads the start of a line just as Marshal wrote it. Every entry is read to be sealed
// and to be verified, and decoding it as JSON would cost several times more than the hashing.
func ReadHeader(line []byte) (h Header, ok bool) {
	ok = true
	between := func(before string, after byte) []byte {
		rest, found := bytes.CutPrefix(line, []byte(before))
		end := bytes.IndexByte(rest, after)
		if !found || end < 0 {
			ok = false
			return nil
		}
		line = rest[end+1:]
		return rest[:end]
	}
	h.Log = between(`{"v":1,"log":"`, '"')
	index, err := strconv.ParseInt(string(between(`,"index":`, ',')), 10, 64)
	h.Index, h.Time, h.Type = index, between(`"time":"`, '"'), between(`,"type":"`, '"')
	if err == nil && bytes.HasPrefix(line, []byte(`,"execution":"`)) {
		h.Execution, err = uuid.ParseBytes(between(`,"execution":"`, '"'))
	}
	h.Members = line
	return h, ok && err == nil && len(h.Time) == len(timeLayout)
}

// A Row is an entry as a database has it: with its MAC, and the columns that it is found by.
type Row struct {
	Index     int64
	Time      time.Time
	Type      []byte
	Execution uuid.UUID
	Body, MAC []byte
}

// An Inspector tells rows that sandq wrote from all others. It is for one goroutine.
type Inspector struct {
	mac hash.Hash
	sum []byte
	// A transaction's entries share their time, so the last one spelt out is kept.
	time     time.Time
	timeText []byte
}

// NewInspector takes the key of the MACs.
func NewInspector(key []byte) *Inspector {
	return &Inspector{mac: hmac.New(sha256.New, key)}
}

// Inspect says what is wrong with a row of a log, in words that follow "entry N".
func (i *Inspector) Inspect(log string, row *Row) error {
	i.mac.Reset()
	i.mac.Write(row.Body)
	if i.sum = i.mac.Sum(i.sum[:0]); !hmac.Equal(i.sum, row.MAC) {
		return errors.New("does not match its MAC: it was edited or forged")
	}
	if !row.Time.Equal(i.time) {
		i.time, i.timeText = row.Time, AppendTime(i.timeText[:0], row.Time)
	}
	switch h, ok := ReadHeader(row.Body); {
	case !ok:
		return errors.New("is in a format that this version of sandq does not know")
	case string(h.Log) != log || h.Index != row.Index:
		return errors.New("was written for another place: it was moved or copied")
	case !bytes.Equal(h.Time, i.timeText) || !bytes.Equal(h.Type, row.Type) || h.Execution != row.Execution:
		return errors.New("has a time, type or execution column that differs from its text, and could hide it from a search")
	}
	return nil
}

// Place compares a range with an index, for a binary search: it is 0 if the range has it.
func (r Range) Place(index int64) int {
	switch {
	case r.End <= index:
		return -1
	case r.Start > index:
		return 1
	}
	return 0
}
