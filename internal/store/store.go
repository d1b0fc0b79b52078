// Package store owns all SQL. Postgres is sandq's record: every change is made here, in one
// transaction with its audit entry.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sandq-dev/sandq/internal/keyring"
)

const (
	defaultConnections = 16
	connectTimeout     = 5 * time.Second
)

// Every statement here is written to walk an index. Planning it once saves more than running it
// costs, but a plan made while a table was empty would scan that table once it is full, so the
// planner is left no such choice. The timeouts free the hot rows of a process that has stalled or
// been cut off, and EvictStalled goes by the name. A commit is durable, and waits for a synchronous
// standby, whatever the server's default.
const sessionSQL = `
	SELECT set_config('application_name', trim('sandq ' || current_setting('application_name')), false);
	SET tcp_keepalives_idle = '5s';
	SET tcp_keepalives_interval = '5s';
	SET tcp_keepalives_count = 3;
	SET tcp_user_timeout = '20s';
	SET plan_cache_mode = force_generic_plan;
	SET enable_seqscan = off;
	SET enable_hashjoin = off;
	SET enable_mergejoin = off;
	SET jit = off;
	SET default_transaction_isolation = 'read committed';
	SET idle_in_transaction_session_timeout = '5s';
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') IN ('off', 'local')`

// A Store is a pool of connections to sandq's database. It is safe for concurrent use.
type Store struct {
	pool *pgxpool.Pool
	// spare is one connection for EvictStalled, which is needed just when all of pool is stuck.
	spare *pgxpool.Pool
	keys  *keyring.Keyring
	// refused has the tenants whose latest jobs did not fit their quota.
	refused sync.Map
}

// Open connects to a migrated database. The first keyring that it is opened with is the only one
// it accepts from then on, since entries made with another could never be verified.
func Open(ctx context.Context, url string, keys *keyring.Keyring) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	// The URL's files are read again, so that a renewed certificate needs no restart.
	config.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) error {
		if fresh, err := parseURL(url); err == nil {
			conn.TLSConfig, conn.Fallbacks = fresh.ConnConfig.TLSConfig, fresh.ConnConfig.Fallbacks
		}
		return nil
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		registerUUID(conn.TypeMap())
		_, err := conn.Exec(ctx, sessionSQL)
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connecting to Postgres: %w", err)
	}
	config = config.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns = 1, 0, 0
	spare, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("connecting to Postgres: %w", err)
	}
	s := &Store{pool: pool, spare: spare, keys: keys}
	if err = s.checkSchema(ctx); err == nil {
		err = s.checkKeyring(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("reading the Postgres URL: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.ConnConfig.DialFunc = dialer.DialContext
	insistOnTLS(&config.ConnConfig.Config, url)
	return config, nil
}

func (s *Store) checkKeyring(ctx context.Context) error {
	var known []byte
	err := s.pool.QueryRow(ctx, `
		INSERT INTO keyring (fingerprint) VALUES ($1)
		ON CONFLICT (only_row) DO UPDATE SET only_row = true
		RETURNING fingerprint`, s.keys.Fingerprint()).Scan(&known)
	if err != nil {
		return fmt.Errorf("checking the keyring: %w", err)
	}
	if !bytes.Equal(known, s.keys.Fingerprint()) {
		return errors.New(`this database belongs to another keyring: use the file that "sandq init" wrote for it`)
	}
	return nil
}

// Ping checks that Postgres answers.
func (s *Store) Ping(ctx context.Context) error {
	return s.pool.Ping(ctx)
}

// Close waits for calls in progress, and disconnects.
func (s *Store) Close() {
	s.pool.Close()
	s.spare.Close()
}
