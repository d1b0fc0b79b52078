package gateway

import (
	"github.com/sandq-dev/sandq/gateway/internal/check"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A chunkReader reads a stream of chunks as bytes, up to a limit.
type chunkReader struct {
	receive     func() (*sandqv1.FileChunk, error)
	limit, seen int64
	unread      []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		chunk, err := r.receive()
		if err != nil {
			return 0, err
		}
		if r.seen += int64(len(chunk.GetData())); r.seen > r.limit {
			return 0, check.Faultf("data", "the file is past the limit of %d MiB; split it", r.limit>>20)
		}
		r.unread = chunk.GetData()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// A chunkWriter sends each write as one chunk.
type chunkWriter func(*sandqv1.FileChunk) error

func (send chunkWriter) Write(p []byte) (int, error) {
	if err := send(&sandqv1.FileChunk{Data: p}); err != nil {
		return 0, err
	}
	return len(p), nil
}
