package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// cut passes r to emit a chunk at a time, and returns what names the whole and its parts. All but
// the last part are ChunkSize long, and the last is shorter.
func cut(r io.Reader, emit func(chunk) error) (whole *fleetv1.Content, parts [][]byte, err error) {
	whole = &fleetv1.Content{}
	hash := sha256.New()
	var plain bytes.Buffer
	for last := false; !last; {
		plain.Reset()
		n, err := plain.ReadFrom(io.LimitReader(r, fleetv1.ChunkSize))
		if err != nil {
			return nil, nil, err
		}
		last = n < fleetv1.ChunkSize
		whole.Size += n
		hash.Write(plain.Bytes())
		c := packChunk(plain.Bytes())
		parts = append(parts, c.digest)
		if err := emit(c); err != nil {
			return nil, nil, err
		}
	}
	whole.Digest = hash.Sum(nil)
	return whole, parts, nil
}

// AddBlob stores all of r as part of an execution's content, whatever the tenant's quota.
func (s *Store) AddBlob(ctx context.Context, tenant string, execution uuid.UUID, r io.Reader) (*fleetv1.Content, error) {
	draft := s.NewDraft(tenant, false)
	defer draft.Discard(ctx)
	content, err := draft.Write(ctx, r)
	if err != nil {
		return nil, err
	}
	err = s.transact(ctx, func(t *tx) error {
		// A slow worker must not add to an execution that has been erased meanwhile.
		t.queue(`SELECT FROM executions WHERE id = $1 AND salt <> '' FOR SHARE`, execution).
			QueryRow(func(row pgx.Row) error { return noRows(row.Scan(), ErrContentGone) })
		t.publish(draft)
		t.holdBlobs(tenant, execution, content)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("storing a blob: %w", err)
	}
	return content, nil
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

// insertBlob makes a blob hold its parts, which the transaction has locked or somebody holds. Like
// writeChunk, it locks one that is there already.
func (t *tx) insertBlob(id uuid.UUID, tenant string, digest []byte, parts [][]byte) {
	t.queue(`
		WITH inserted AS (
			INSERT INTO blobs (id, tenant, digest, chunks) VALUES ($1, $2, $3, $4)
			ON CONFLICT (tenant, digest) DO UPDATE SET chunks = '{}' WHERE false
			RETURNING id, tenant, chunks
		)
		INSERT INTO holders (owner, blob, tenant, digest) SELECT DISTINCT id, false, tenant, unnest(chunks) FROM inserted
		ON CONFLICT DO NOTHING`, id, tenant, digest, parts)
}

// writeBlobs stores the blobs that came with jobs, and has each job hold all that it names. It
// inserts in the order of digests, or two transactions with the same content could each wait for a
// row of the other's.
func (t *tx) writeBlobs(jobs []*Submission) {
	type row struct {
		tenant string
		chunk
		parts [][]byte
	}
	var chunks, blobs []row
	var held []holding
	for _, job := range jobs {
		for _, blob := range job.Blobs {
			blobs = append(blobs, row{job.By.Tenant, chunk{digest: blob.Content.GetDigest()}, blob.parts})
			for _, c := range blob.chunks {
				chunks = append(chunks, row{tenant: job.By.Tenant, chunk: c})
			}
		}
		for _, blob := range job.Spec.Blobs() {
			held = append(held, holding{job.ID, job.By.Tenant, blob.GetDigest()})
		}
	}
	distinct := func(rows []row) []row {
		order := func(a, b row) int { return cmp.Or(cmp.Compare(a.tenant, b.tenant), bytes.Compare(a.digest, b.digest)) }
		slices.SortFunc(rows, order)
		return slices.CompactFunc(rows, func(a, b row) bool { return order(a, b) == 0 })
	}
	for _, r := range distinct(chunks) {
		t.writeChunk(r.tenant, r.chunk)
	}
	for _, r := range distinct(blobs) {
		t.insertBlob(NewID(), r.tenant, r.digest, r.parts)
	}
	t.hold(blobsTable, held)
}

// HasBlobs tells whether any of the job's content is stored apart from it.
func (j *Submission) HasBlobs() bool { return len(j.Spec.Blobs()) > 0 }

const readChunkSQL = `
	SELECT cardinality(b.chunks), (SELECT data FROM chunks c WHERE c.tenant = $1 AND c.digest = b.chunks[$3])
	FROM blobs b WHERE b.tenant = $1 AND b.digest = $2`

// ReadContent writes content to w, a chunk at a time, and holds no connection while w is slow. If
// the blob is deleted before the end, the error is ErrContentGone.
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
			return fmt.Errorf("reading blob %x: %w", digest, noRows(err, ErrContentGone))
		}
		plain, err := decompressor().DecodeAll(compressed, nil)
		hash.Write(plain)
		// The last chunk is held back from a reader if the whole is wrong. zstd's error is not
		// wrapped, because an unexpected EOF would pass for a broken connection.
		if err != nil || i == count && !bytes.Equal(hash.Sum(nil), digest) {
			return fmt.Errorf("blob %x: %w", digest, ErrContentDamaged)
		}
		if _, err := w.Write(plain); err != nil {
			return err
		}
	}
	return nil
}
