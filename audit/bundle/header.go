// Package bundle owns the file in which a log's entries travel with their proof, and its offline
// verification. docs/proofs.md describes the format.
//
// A bundle covers a whole sealed log from left to right: with entries where it discloses them, and
// with the hashes of whole subtrees where it does not. So one pass and a few hashes rebuild the root,
// for a whole log, a period, a search or one execution alike.
package bundle

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
)

const version = 1

// A Claim is what a bundle sets out to prove of its entries, beyond their being in the log.
type Claim string

const (
	// Complete claims every entry of a period, which may be all time.
	Complete Claim = "complete"
	// Selection claims nothing more. The server chose the entries by a filter.
	Selection Claim = "selection"
	// Receipt claims that the entries are of one execution.
	Receipt Claim = "receipt"
)

// Content is how much a bundle discloses of what its entries commit to.
type Content string

const (
	// AllContent is every value and file that still exists.
	AllContent Content = "all"
	// BriefContent has no files and no addresses, and may give a value's digest in its place.
	BriefContent Content = "brief"
	// NoContent discloses nothing.
	NoContent Content = "none"
)

// Discloses tells whether a member has to be accounted for.
func (c Content) Discloses(member string) bool {
	return c == AllContent || c == BriefContent && member != "address" && member != "request"
}

// A Header is a bundle's first line.
type Header struct {
	Version int     `json:"sandq_bundle"`
	Claim   Claim   `json:"claim"`
	Content Content `json:"content"`
	// Start is within a complete bundle's period, and End is not. Either may be zero.
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// Filter is a selection's, as the API spells it.
	Filter json.RawMessage `json:"filter,omitempty"`
	// Execution is a receipt's.
	Execution uuid.UUID `json:"execution,omitzero"`
	Seal      string    `json:"seal"`
	// Handovers lead from each retired signing key to the next.
	Handovers []string `json:"handovers,omitempty"`
}

// ReadHeader reads a bundle's first line, and verifies nothing.
func ReadHeader(r io.Reader) (Header, error) {
	h, _, err := readHeader(bufio.NewReaderSize(r, maxLineBytes))
	return h, err
}

func readHeader(r *bufio.Reader) (h Header, line []byte, err error) {
	line, err = r.ReadSlice('\n')
	const resaved = "so a program has saved it anew and it is not what was signed; verify the file as it was exported"
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return h, nil, err
	case bytes.HasPrefix(line, []byte("\x1f\x8b")), bytes.HasPrefix(line, []byte("PK")):
		return h, nil, failure("the file is compressed; unpack it first")
	case bytes.HasPrefix(line, []byte("\xef\xbb\xbf")), bytes.HasPrefix(line, []byte("\xff\xfe")), bytes.HasPrefix(line, []byte("\xfe\xff")):
		return h, nil, failure("the file begins with a byte order mark, " + resaved)
	case !bytes.HasPrefix(line, []byte(`{"sandq_bundle":`)):
		return h, nil, failure("the file is not a bundle; make one with `sandq audit export --out FILE`, giving no --format")
	case bytes.HasSuffix(line, []byte("\r\n")):
		return h, nil, failure("the file has Windows line endings, " + resaved)
	case json.Unmarshal(line, &h) != nil:
		return h, nil, failure("the first line is damaged")
	case h.Version != version:
		return h, nil, failure(fmt.Sprintf("the bundle is of version %d, and this sandq reads version %d; use a newer one", h.Version, version))
	case h.Claim != Complete && h.Claim != Selection && h.Claim != Receipt,
		h.Content != AllContent && h.Content != BriefContent && h.Content != NoContent:
		return h, nil, failure("the first line makes a claim that this sandq does not know")
	}
	return h, line, nil
}

// A Period tells where entries lie against a header's Start and End.
type Period struct{ start, end []byte }

// Period spells the times as entries do, so that theirs need not be parsed.
func (h Header) Period() Period {
	spell := func(t time.Time) []byte {
		if t.IsZero() || h.Claim != Complete {
			return nil
		}
		return audit.AppendTime(nil, t.Add(time.Microsecond-1))
	}
	return Period{spell(h.Start), spell(h.End)}
}

// Early tells whether an entry is from before the period.
func (p Period) Early(entry audit.Header) bool { return bytes.Compare(entry.Time, p.start) < 0 }

// Late tells whether an entry is from after it.
func (p Period) Late(entry audit.Header) bool {
	return p.end != nil && bytes.Compare(entry.Time, p.end) >= 0
}
