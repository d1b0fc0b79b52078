package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A Version names one version of a runtime.
type Version struct{ Name, Digest string }

// OfferRuntimes notes a worker's runtimes without waiting for a scheduler to.
func (s *Store) OfferRuntimes(ctx context.Context, offer *fleetv1.Offer) error {
	err := s.transact(ctx, func(t *tx) error {
		t.offerRuntimes([]Worker{{Offer: offer}})
		return nil
	})
	if err != nil {
		return fmt.Errorf("noting runtimes: %w", err)
	}
	return nil
}

func (t *tx) offerRuntimes(workers []Worker) {
	seen := map[Version]bool{}
	for _, w := range workers {
		for _, r := range w.Offer.GetRuntimes() {
			if v := (Version{r.GetName(), r.GetDigest()}); !seen[v] {
				seen[v] = true
				usual, _ := language.Named(v.Name)
				t.queue(`
					INSERT INTO runtimes (name, digest, language, version, source, compiled) VALUES ($1, $2, $3, $4, $5, $6)
					ON CONFLICT (name, digest) DO UPDATE SET language = $3, version = $4, source = $5, compiled = $6, offer_time = clock_timestamp()`,
					v.Name, v.Digest, cmp.Or(r.GetLanguage(), v.Name), []byte(r.GetVersion()), []byte(cmp.Or(r.GetSource(), usual.Source)), r.GetCompiled())
			}
		}
	}
}

// OfferedRuntimes reads the version of each runtime that was offered last, and how long ago the
// first of all was.
func (s *Store) OfferedRuntimes(ctx context.Context) (offered []*fleetv1.Runtime, age time.Duration, err error) {
	rows, _ := s.pool.Query(ctx, `
		SELECT DISTINCT ON (name) name, language, source, compiled, now() - min(create_time) OVER ()
		FROM runtimes ORDER BY name, offer_time DESC`)
	offered, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (*fleetv1.Runtime, error) {
		r := &fleetv1.Runtime{}
		var source []byte
		err := row.Scan(&r.Name, &r.Language, &source, &r.Compiled, &age)
		r.Source = string(source)
		return r, err
	})
	if err != nil {
		return nil, 0, fmt.Errorf("reading the runtimes: %w", err)
	}
	return offered, max(0, age), nil
}

// UndescribedRuntimes lists the versions whose packages are not stored.
func (s *Store) UndescribedRuntimes(ctx context.Context) ([]Version, error) {
	rows, _ := s.pool.Query(ctx, `SELECT name, digest FROM runtimes WHERE packages IS NULL ORDER BY offer_time DESC LIMIT 64`)
	versions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Version])
	if err != nil {
		return nil, fmt.Errorf("looking for new runtimes: %w", err)
	}
	return versions, nil
}

// DescribeRuntime stores a version's packages.
func (s *Store) DescribeRuntime(ctx context.Context, v Version, packages []*sandqv1.Package) error {
	encoded, err := marshal(&sandqv1.Runtime{Packages: packages})
	if err == nil {
		_, err = s.pool.Exec(ctx, `UPDATE runtimes SET packages = $3 WHERE name = $1 AND digest = $2 AND packages IS NULL`, v.Name, v.Digest, encoded)
	}
	if err != nil {
		return fmt.Errorf("storing the packages of %s: %w", v.Name, err)
	}
	return nil
}

// Runtimes lists the versions that workers offer now, and the last of each runtime that none does.
func (s *Store) Runtimes(ctx context.Context) ([]*sandqv1.Runtime, error) {
	workers, err := s.countOffers(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading what the workers offer: %w", err)
	}
	var names, digests []string
	for v := range workers {
		names, digests = append(names, v.Name), append(digests, v.Digest)
	}
	rows, _ := s.pool.Query(ctx, `
		SELECT name, digest, language, version, source, compiled, packages FROM runtimes r
		WHERE (name, digest) IN (SELECT * FROM unnest($1::text[], $2::text[]))
			OR name <> ALL(coalesce($1, '{}')) AND offer_time = (SELECT max(offer_time) FROM runtimes WHERE name = r.name)
		ORDER BY name, create_time DESC`, names, digests)
	runtimes, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*sandqv1.Runtime, error) {
		r := &sandqv1.Runtime{}
		var version, source, packages []byte
		if err := row.Scan(&r.Name, &r.Digest, &r.Language, &version, &source, &r.Compiled, &packages); err != nil {
			return nil, err
		}
		r.Version, r.Source, r.Workers = string(version), string(source), workers[Version{r.GetName(), r.GetDigest()}]
		return r, proto.UnmarshalOptions{Merge: true}.Unmarshal(packages, r)
	})
	if err != nil {
		return nil, fmt.Errorf("listing the runtimes: %w", err)
	}
	return runtimes, nil
}

// countOffers counts, for each version, the workers that would take a job for it.
func (s *Store) countOffers(ctx context.Context) (map[Version]int32, error) {
	workers := map[Version]int32{}
	var encoded []byte
	rows, _ := s.pool.Query(ctx, `SELECT offer FROM workers WHERE phase = 0 AND heard_time >= now() - $1::interval`, silentAfter)
	_, err := pgx.ForEachRow(rows, []any{&encoded}, func() error {
		offer := &fleetv1.Offer{}
		err := proto.Unmarshal(encoded, offer)
		for _, r := range offer.GetRuntimes() {
			workers[Version{r.GetName(), r.GetDigest()}]++
		}
		return err
	})
	return workers, err
}

// A BatchVersion is the version of a runtime that all of a batch's jobs are to run on.
type BatchVersion struct {
	Batch uuid.UUID
	Version
}

func (t *tx) pinBatches(pins []BatchVersion) {
	for _, pin := range pins {
		want(t.batches, pin.Batch)
		// By then the batches have been locked, in their order.
		t.placed = append(t.placed, func() {
			t.queue(`UPDATE batches SET runtimes = jsonb_build_object($2::text, $3::text) || runtimes WHERE id = $1`, pin.Batch, pin.Name, pin.Digest)
		})
	}
}
