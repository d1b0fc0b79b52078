package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/klauspost/compress/zstd"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A blob is one or more chunks. All but the last are this long, and the last is shorter.
const chunkSize = 1 << 20

const (
	insertChunkSQL = `INSERT INTO chunks (tenant, digest, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`
	insertBlobSQL  = `INSERT INTO blobs (tenant, digest, chunks) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`
)

// The constructors fail only on options that make no sense, and these are fixed.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(chunkSize), zstd.WithZeroFrames(true))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*chunkSize))
		return decoder
	})
)

type chunk struct{ digest, compressed []byte }

// cut passes r to emit a chunk at a time, and returns what names the whole and its parts.
func cut(r io.Reader, emit func(chunk) error) (whole *fleetv1.Content, parts [][]byte, err error) {
	whole = &fleetv1.Content{}
	hash := sha256.New()
	var plain bytes.Buffer
	for last := false; !last; {
		plain.Reset()
		n, err := plain.ReadFrom(io.LimitReader(r, chunkSize))
		if err != nil {
			return nil, nil, err
		}
		last = n < chunkSize
		whole.Size += n
		hash.Write(plain.Bytes())
		digest := sha256.Sum256(plain.Bytes())
		parts = append(parts, digest[:])
		if err := emit(chunk{digest[:], compressor().EncodeAll(plain.Bytes(), nil)}); err != nil {
			return nil, nil, err
		}
	}
	whole.Digest = hash.Sum(nil)
	return whole, parts, nil
}

// WriteUpload is WriteBlob within the tenant's quota: it stops with a QuotaError at the first chunk
// that does not fit.
func (s *Store) WriteUpload(ctx context.Context, tenant string, r io.Reader) (*fleetv1.Content, error) {
	return s.writeBlob(ctx, tenant, r, true)
}

// WriteBlob stores all of r, holding one chunk in memory at a time. Each chunk commits alone, since
// a transaction held open by a slow sender would slow the queue. The blob exists once all have.
func (s *Store) WriteBlob(ctx context.Context, tenant string, r io.Reader) (*fleetv1.Content, error) {
	return s.writeBlob(ctx, tenant, r, false)
}

func (s *Store) writeBlob(ctx context.Context, tenant string, r io.Reader, withinQuota bool) (*fleetv1.Content, error) {
	whole, parts, err := cut(r, func(c chunk) error {
		return s.transact(ctx, func(t *tx) error {
			t.withinQuota = withinQuota
			t.writeChunk(tenant, c.digest, c.compressed)
			return nil
		})
	})
	if err == nil {
		_, err = s.pool.Exec(ctx, insertBlobSQL, tenant, whole.GetDigest(), parts)
	}
	if err != nil {
		return nil, fmt.Errorf("storing a blob: %w", err)
	}
	return whole, nil
}

func (t *tx) writeChunk(tenant string, digest, compressed []byte) {
	used := t.use(tenant)
	t.queue(insertChunkSQL, tenant, digest, compressed).Exec(func(tag pgconn.CommandTag) error {
		used.stored += tag.RowsAffected() * int64(len(compressed))
		return nil
	})
}

// A PackedBlob is content made ready to be stored in the transaction that accepts its job.
type PackedBlob struct {
	Content *fleetv1.Content
	parts   [][]byte
	chunks  []chunk
}

// PackBlob hashes and compresses data.
func PackBlob(data []byte) *PackedBlob {
	blob := &PackedBlob{}
	// Neither this reader nor this emit can fail.
	blob.Content, blob.parts, _ = cut(bytes.NewReader(data), func(c chunk) error {
		blob.chunks = append(blob.chunks, c)
		return nil
	})
	return blob
}

// writeBlobs inserts in the order of digests, or two transactions with the same content could
// each wait for a row of the other's.
func (t *tx) writeBlobs(jobs []*Submission) {
	type row struct {
		sql, tenant string
		digest      []byte
		value       any
	}
	var rows []row
	for _, job := range jobs {
		for _, blob := range job.Blobs {
			rows = append(rows, row{insertBlobSQL, job.By.Tenant, blob.Content.GetDigest(), blob.parts})
			for _, c := range blob.chunks {
				rows = append(rows, row{insertChunkSQL, job.By.Tenant, c.digest, c.compressed})
			}
		}
	}
	order := func(a, b row) int {
		return cmp.Or(cmp.Compare(a.tenant, b.tenant), bytes.Compare(a.digest, b.digest), cmp.Compare(a.sql, b.sql))
	}
	slices.SortFunc(rows, order)
	for _, r := range slices.CompactFunc(rows, func(a, b row) bool { return order(a, b) == 0 }) {
		if compressed, isChunk := r.value.([]byte); isChunk {
			t.writeChunk(r.tenant, r.digest, compressed)
		} else {
			t.queue(r.sql, r.tenant, r.digest, r.value)
		}
	}
}

const readChunkSQL = `
	SELECT cardinality(b.chunks), (SELECT data FROM chunks c WHERE c.tenant = $1 AND c.digest = b.chunks[$3])
	FROM blobs b WHERE b.tenant = $1 AND b.digest = $2`

// ReadContent writes content to w, a chunk at a time, and holds no connection while w is slow.
func (s *Store) ReadContent(ctx context.Context, tenant string, content *fleetv1.Content, w io.Writer) error {
	digest := content.GetDigest()
	if len(digest) == 0 {
		_, err := w.Write(content.GetInline())
		return err
	}
	hash := sha256.New()
	for i, count := 1, 1; i <= count; i++ {
		var compressed []byte
		if err := s.pool.QueryRow(ctx, readChunkSQL, tenant, digest, i).Scan(&count, &compressed); err != nil {
			return fmt.Errorf("reading blob %x: %w", digest, err)
		}
		plain, err := decompressor().DecodeAll(compressed, nil)
		hash.Write(plain)
		// The last chunk is held back from a reader if the whole is wrong. zstd's error is not
		// wrapped, because an unexpected EOF would pass for a broken connection.
		if err != nil || i == count && !bytes.Equal(hash.Sum(nil), digest) {
			return fmt.Errorf("blob %x is damaged", digest)
		}
		if _, err := w.Write(plain); err != nil {
			return err
		}
	}
	return nil
}
