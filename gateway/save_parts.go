package gateway

import (
	"errors"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A partReader reads a stream of FolderParts as the entries and then the chunks of one folder
// after another. If the stream breaks they just stop coming, and end tells why.
type partReader struct {
	receive func() (*fleetv1.FolderPart, error)
	folder  int32
	// part is what is left of the last message.
	part *fleetv1.FolderPart
	err  error
}

// more tells whether what comes next is of the current folder.
func (r *partReader) more() bool {
	for r.err == nil && len(r.part.GetEntries())+len(r.part.GetChunks()) == 0 {
		r.part, r.err = r.receive()
	}
	return r.err == nil && r.part.GetFolder() == r.folder
}

func (r *partReader) hasEntry() bool { return r.more() && len(r.part.GetEntries()) > 0 }

func (r *partReader) chunks(yield func([]byte) bool) {
	for r.more() && len(r.part.GetEntries()) == 0 {
		chunk := r.part.Chunks[0]
		if r.part.Chunks = r.part.Chunks[1:]; !yield(chunk) {
			return
		}
	}
}

// broken is the error of a stream that has stopped short of its end.
func (r *partReader) broken() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// end makes sure that the stream was whole, and that all of it has been read.
func (r *partReader) end() error {
	if r.more(); r.err == nil {
		return check.Faultf("folder", "%d is read-only, unknown or out of turn; send each writable folder's entries and then its chunks", r.part.GetFolder())
	}
	return r.broken()
}

// A treeReader checks a folder's entries, and reads as their marshalled Tree.
type treeReader struct {
	parts  *partReader
	check  *check.Tree
	unread []byte
}

func (r *treeReader) Read(p []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if !r.parts.hasEntry() {
			return 0, io.EOF
		}
		next := r.parts.part.Entries[:1]
		r.parts.part.Entries = r.parts.part.Entries[1:]
		if err := r.check.Add(next[0]); err != nil {
			return 0, err
		}
		if r.unread, err = (proto.MarshalOptions{Deterministic: true}).Marshal(&fleetv1.Tree{Entries: next}); err != nil {
			return 0, err
		}
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
