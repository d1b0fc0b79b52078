package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/klauspost/compress/zstd"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// The constructors fail only on options that make no sense, and these are fixed.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(fleetv1.ChunkSize), zstd.WithZeroFrames(true))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*fleetv1.ChunkSize))
		return decoder
	})
)

type chunk struct{ digest, compressed []byte }

func packChunk(plain []byte) chunk {
	digest := sha256.Sum256(plain)
	return chunk{digest[:], compressor().EncodeAll(plain, nil)}
}

// The update changes nothing, but locks a row that is there already against being collected.
const insertChunkSQL = `
	INSERT INTO chunks (tenant, digest, data) VALUES ($1, $2, $3)
	ON CONFLICT (tenant, digest) DO UPDATE SET data = '' WHERE false`

// writeChunk leaves it to the caller to give the chunk a holder in the same transaction.
func (t *tx) writeChunk(tenant string, c chunk) {
	used := t.use(tenant)
	t.queue(insertChunkSQL, tenant, c.digest, c.compressed).Exec(func(tag pgconn.CommandTag) error {
		used.stored += tag.RowsAffected() * int64(len(c.compressed))
		return nil
	})
}

// ReadChunks passes chunks to visit, in order. They are fetched together, so the caller asks for no
// more than fit in memory. If one is no longer stored, the error is ErrContentGone.
func (s *Store) ReadChunks(ctx context.Context, tenant string, digests [][]byte, visit func(plain []byte) error) error {
	rows, _ := s.pool.Query(ctx, `
		SELECT (SELECT data FROM chunks c WHERE c.tenant = $1 AND c.digest = wanted.digest)
		FROM unnest($2::bytea[]) WITH ORDINALITY AS wanted (digest, n) ORDER BY n`, tenant, digests)
	found, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	if err != nil {
		return fmt.Errorf("reading chunks: %w", err)
	}
	for i, compressed := range found {
		if compressed == nil {
			return ErrContentGone
		}
		// zstd's error is not wrapped, because an unexpected EOF would pass for a broken connection.
		plain, err := decompressor().DecodeAll(compressed, nil)
		if digest := sha256.Sum256(plain); err != nil || !bytes.Equal(digest[:], digests[i]) {
			return fmt.Errorf("chunk %x: %w", digests[i], ErrContentDamaged)
		}
		if err := visit(plain); err != nil {
			return err
		}
	}
	return nil
}
