package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"path"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// limits apply to all of an image's layers together, counting what later ones delete.
type limits struct {
	bytes   int64
	entries int
}

// A budget is what has been used of some limits.
type budget struct {
	most limits
	limits
}

// spend accounts for one entry.
func (b *budget) spend(size int64) error {
	if size > b.most.bytes-b.bytes {
		return b.most.tooLarge()
	}
	b.bytes += max(size, 0)
	if b.entries++; b.entries > b.most.entries {
		return fmt.Errorf("the image has more than %d files: use a smaller one", b.most.entries)
	}
	return nil
}

func (l limits) tooLarge() error {
	return fmt.Errorf("the image unpacks to more than %d MiB: use a smaller one", l.bytes>>20)
}

// eachEntry visits a tar archive. A name is clean and absolute, so no .. in it climbs above the root.
func eachEntry(plain io.Reader, spent *budget, visit func(name string, header *tar.Header, body io.Reader) error) error {
	archive := tar.NewReader(plain)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := spent.spend(header.Size); err != nil {
			return err
		}
		if err := visit(path.Clean("/"+header.Name), header, archive); err != nil {
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
}

// decompress goes by a stream's first bytes, since docker save records no media types. Nothing
// reads from the stream in the background.
func decompress(stream io.Reader, most limits) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(stream, 256<<10)
	magic, err := buffered.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	plain := &bounded{ReadCloser: io.NopCloser(buffered), most: most}
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b\x08")):
		plain.ReadCloser, err = gzip.NewReader(buffered)
		return plain, err
	case bytes.Equal(magic, []byte("\x28\xb5\x2f\xfd")):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		plain.ReadCloser = decoder.IOReadCloser()
	}
	return plain, nil
}

// bounded limits what a budget does not see: an archive's headers, and whatever follows its end.
type bounded struct {
	io.ReadCloser
	most limits
	read int64
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.read > b.most.bytes {
		return 0, b.most.tooLarge()
	}
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	return n, err
}

// A digester hashes what is read through it, and stops when its context ends.
type digester struct {
	ctx    context.Context
	stream io.Reader
	hash   hash.Hash
}

func newDigester(ctx context.Context, stream io.Reader) *digester {
	sum := sha256.New()
	return &digester{ctx: ctx, stream: io.TeeReader(stream, sum), hash: sum}
}

func (d *digester) Read(p []byte) (int, error) {
	if err := d.ctx.Err(); err != nil {
		return 0, err
	}
	return d.stream.Read(p)
}

// finish reads the rest, and returns the digest of the whole.
func (d *digester) finish() (string, error) {
	_, err := io.Copy(io.Discard, d)
	return fmt.Sprintf("sha256:%x", d.hash.Sum(nil)), err
}
