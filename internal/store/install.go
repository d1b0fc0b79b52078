package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// HasKeyring tells whether a migrated database has been opened with a keyring, and takes no other.
func HasKeyring(ctx context.Context, url string) (bool, error) {
	config, err := parseURL(url)
	if err != nil {
		return false, err
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return false, fmt.Errorf("connecting to Postgres: %w", err)
	}
	defer conn.Close(ctx)
	var has bool
	if err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM keyring)`).Scan(&has); err != nil {
		return false, fmt.Errorf("checking the keyring: %w", err)
	}
	return has, nil
}
