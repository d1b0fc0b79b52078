package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// Offerers gives, for each version of a runtime, the worker that offers it and was heard from last.
func (s *Store) Offerers(ctx context.Context) (map[Version]uuid.UUID, error) {
	offerers := map[Version]uuid.UUID{}
	var worker uuid.UUID
	var encoded []byte
	rows, _ := s.pool.Query(ctx, `SELECT id, offer FROM workers ORDER BY heard_time`)
	_, err := pgx.ForEachRow(rows, []any{&worker, &encoded}, func() error {
		offer := &fleetv1.Offer{}
		err := proto.Unmarshal(encoded, offer)
		for _, r := range offer.GetRuntimes() {
			offerers[Version{r.GetName(), r.GetDigest()}] = worker
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading what the workers offer: %w", err)
	}
	return offerers, nil
}
