package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/sandq-dev/sandq/migrations"
)

// Migrate brings a database's schema up to date. Several processes may call it at once.
func Migrate(ctx context.Context, url string) error {
	config, err := parseURL(url)
	if err != nil {
		return err
	}
	db := stdlib.OpenDB(*config.ConnConfig)
	defer db.Close()

	const retrySeconds, retries = 1, 600
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(retrySeconds, retries))
	if err != nil {
		return fmt.Errorf("preparing to migrate: %w", err)
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations.Files, goose.WithSessionLocker(locker))
	if err != nil {
		return fmt.Errorf("preparing to migrate: %w", err)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrating the database: %w", err)
	}
	return nil
}

// checkSchema lets a newer schema pass, because old and new processes overlap during an upgrade.
func (s *Store) checkSchema(ctx context.Context) error {
	files, err := fs.Glob(migrations.Files, "*.sql")
	if err != nil {
		return fmt.Errorf("listing migrations: %w", err)
	}
	var version int
	err = s.pool.QueryRow(ctx, `SELECT coalesce(max(version_id), 0) FROM goose_db_version`).Scan(&version)
	if err != nil && sqlState(err) != undefinedTable {
		return fmt.Errorf("connecting to Postgres: %w", err)
	}
	if version < len(files) {
		return errors.New(`the database's schema is missing or out of date: run "sandq migrate"`)
	}
	return nil
}
