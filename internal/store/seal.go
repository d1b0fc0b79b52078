package store

import (
	"context"
	"fmt"
)

// SealedSize tells how many of a log's entries its latest seal covers.
func (s *Store) SealedSize(ctx context.Context, tenant string) (size int64, err error) {
	err = s.pool.QueryRow(ctx, `SELECT coalesce((SELECT size FROM audit_seals WHERE log = $1), 0)`, tenant).Scan(&size)
	if err != nil {
		return 0, fmt.Errorf("reading a log's seal: %w", err)
	}
	return size, nil
}
