package bundle

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"hash"
	"io"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/signing"
	"github.com/sandq-dev/sandq/audit/tree"
)

// The lines that are few enough to be read and written as ordinary JSON.
type (
	subtreeLine struct {
		Subtree tlog.Hash `json:"subtree"`
		Height  int       `json:"height"`
		Expired bool      `json:"expired,omitempty"`
	}
	removalLine struct {
		Removal json.RawMessage  `json:"removal"`
		Proof   tlog.RecordProof `json:"proof"`
	}
	laterSealLine struct {
		Seal      string         `json:"later_seal"`
		Proof     tlog.TreeProof `json:"proof"`
		Handovers []string       `json:"handovers,omitempty"`
	}
	signatureLine struct {
		Signature string `json:"signature"`
	}
)

// A Writer writes a bundle. It writes what it is given, right or wrong: a bundle of a damaged log
// is evidence, in which Verify names the first bad entry. After a failure it does nothing.
type Writer struct {
	out    *bufio.Writer
	digest hash.Hash
	tree   *tree.Tree
	next   int64
	// line is scratch space. If begun is set it has the start of a value's first line.
	line  []byte
	begun bool
	err   error
}

// NewWriter begins the bundle of a tree, which must be that of the header's seal.
func NewWriter(out io.Writer, header Header, sealed *tree.Tree) *Writer {
	w := &Writer{digest: sha256.New(), tree: sealed}
	w.out = bufio.NewWriterSize(io.MultiWriter(out, w.digest), 256<<10)
	header.Version = version
	w.object(header)
	return w
}

// Err is the first failure to write, or to read the tree.
func (w *Writer) Err() error { return w.err }

// Next is the first index that is not yet covered.
func (w *Writer) Next() int64 { return w.next }

func (w *Writer) emit(line []byte) {
	if w.line = line[:0]; w.err == nil {
		_, w.err = w.out.Write(line)
	}
}

// start returns an empty line, after ending a value that got no bytes.
func (w *Writer) start() []byte {
	if w.begun {
		w.begun = false
		w.emit(appendPiece(w.line, nil))
	}
	return w.line[:0]
}

func (w *Writer) object(value any) {
	line, err := json.Marshal(value)
	if w.err == nil {
		w.err = err
	}
	w.emit(append(append(w.start(), line...), '\n'))
}

func (w *Writer) subtree(height int) (hash tlog.Hash) {
	if w.err == nil {
		hash, w.err = w.tree.Subtree(height, w.next>>height)
	}
	w.next += 1 << height
	return hash
}

// Omit covers the entries before end with hashes. If they have expired, that must have been cited.
func (w *Writer) Omit(end int64, expired bool) {
	for w.next < end {
		height := tree.Tallest(w.next, end)
		w.object(subtreeLine{w.subtree(height), height, expired})
	}
}

// Entry covers the next index. The values that the header promises follow it, in the entry's order.
func (w *Writer) Entry(body []byte) {
	if bytes.IndexByte(body, '\n') >= 0 { // No genuine entry has one, and it would begin a line.
		body = bytes.ReplaceAll(body, []byte{'\n'}, []byte{' '})
	}
	leaf := w.subtree(0)
	line := base64.StdEncoding.AppendEncode(append(w.start(), `{"leaf":"`...), leaf[:])
	w.emit(append(append(append(line, `","entry":`...), body...), "}\n"...))
}

func (w *Writer) member(name string) []byte {
	return append(append(append(w.start(), `{"member":"`...), name...), `",`...)
}

func (w *Writer) opened(name string, opening audit.Opening) []byte {
	return append(base64.StdEncoding.AppendEncode(append(w.member(name), `"opening":"`...), opening[:]), `",`...)
}

// Value begins a member's value, which is then given to Write.
func (w *Writer) Value(name string, opening audit.Opening) {
	w.line, w.begun = w.opened(name, opening), true
}

// File begins the next file of the list just written that is new to Files. It is then given to Write.
func (w *Writer) File(digest audit.Digest) {
	w.line, w.begun = append(hex.AppendEncode(append(w.start(), `{"file":"`...), digest[:]), `",`...), true
}

// Write adds to a value or a file.
func (w *Writer) Write(value []byte) (int, error) {
	for piece, rest := cutPiece(value); len(piece) > 0; piece, rest = cutPiece(rest) {
		if !w.begun {
			w.line = append(w.line[:0], '{')
		}
		w.begun = false
		w.emit(appendPiece(w.line, piece))
	}
	return len(value), w.err
}

// Digest stands in for a member's value.
func (w *Writer) Digest(name string, opening audit.Opening, digest audit.Digest) {
	w.emit(append(hex.AppendEncode(append(w.opened(name, opening), `"sha256":"`...), digest[:]), lineEnd...))
}

// Removed says that a member's value is gone. The removal must have been cited before its entry.
func (w *Writer) Removed(name string) {
	w.emit(append(w.member(name), removedEnd...))
}

const removedEnd = "\"removed\":true}\n"

// Cite gives an entry that records a removal, with its proof in the latest seal given so far.
func (w *Writer) Cite(entry []byte, proof tlog.RecordProof) { w.object(removalLine{entry, proof}) }

// LaterSeal gives a seal that extends the one before, for citing what was removed during the export.
func (w *Writer) LaterSeal(note string, proof tlog.TreeProof, handovers []string) {
	w.object(laterSealLine{note, proof, handovers})
}

// Finish covers the rest of the log, and signs all that has been written.
func (w *Writer) Finish(signer *signing.Signer) error {
	w.Omit(w.tree.Size(), false)
	w.start()
	w.flush()
	w.object(signatureLine{signer.Bundle(w.digest.Sum(nil))})
	w.flush()
	return w.err
}

func (w *Writer) flush() {
	if w.err == nil {
		w.err = w.out.Flush()
	}
}
