package store

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const maxSecrets = 1000

// ErrTooManySecrets refuses a new name.
var ErrTooManySecrets = fmt.Errorf("the tenant has %d secrets, which is as many as it may; delete some", maxSecrets)

// Calls at the same moment can each take the last place, which does no harm.
const storeSealedSQL = `
	INSERT INTO secrets (tenant, name, sealed, update_time)
	SELECT $1::text, $2::text, $3::bytea, now() WHERE (SELECT count(*) FROM secrets WHERE tenant = $1 AND name <> $2) < $4
		OR EXISTS (SELECT FROM secrets WHERE tenant = $1 AND name = $2)
	ON CONFLICT (tenant, name) DO UPDATE SET sealed = excluded.sealed, update_time = excluded.update_time
	RETURNING update_time`

// SetSecret stores a value for the actor's tenant. Postgres never sees it in the clear.
func (s *Store) SetSecret(ctx context.Context, by Actor, name, value string) (*sandqv1.Secret, error) {
	secret := &sandqv1.Secret{Name: name}
	sealed, err := s.keys.SealSecret(by.Tenant, name, value)
	if err == nil {
		err = s.transact(ctx, func(t *tx) error {
			t.queue(storeSealedSQL, by.Tenant, name, sealed, maxSecrets).QueryRow(scanCreateTime(&secret.UpdateTime, ErrTooManySecrets))
			t.append(by.Tenant, uuid.Nil, audit.SecretSet{By: t.actor(by.Tenant, by), Secret: name})
			return nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("secret %q: %w", name, err)
	}
	return secret, nil
}

// DeleteSecret removes one of the actor's tenant's.
func (s *Store) DeleteSecret(ctx context.Context, by Actor, name string) (*sandqv1.Secret, error) {
	secret := &sandqv1.Secret{Name: name}
	err := s.transact(ctx, func(t *tx) error {
		t.queue(`DELETE FROM secrets WHERE tenant = $1 AND name = $2 RETURNING update_time`, by.Tenant, name).
			QueryRow(scanCreateTime(&secret.UpdateTime, ErrNotFound))
		t.append(by.Tenant, uuid.Nil, audit.SecretDeleted{By: t.actor(by.Tenant, by), Secret: name})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("secret %q: %w", name, err)
	}
	return secret, nil
}

// Secrets lists a tenant's, by name.
func (s *Store) Secrets(ctx context.Context, tenant string) (secrets []*sandqv1.Secret, err error) {
	var name string
	var updated time.Time
	rows, _ := s.pool.Query(ctx, `SELECT name, update_time FROM secrets WHERE tenant = $1 ORDER BY name`, tenant)
	_, err = pgx.ForEachRow(rows, []any{&name, &updated}, func() error {
		secrets = append(secrets, &sandqv1.Secret{Name: name, UpdateTime: timestamppb.New(updated)})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing secrets: %w", err)
	}
	return secrets, nil
}

// SecretValues decrypts those that an attempt's job names and its tenant still has.
func (s *Store) SecretValues(ctx context.Context, a *Attempt) (map[string]string, error) {
	values := map[string]string{}
	var name string
	var sealed []byte
	rows, _ := s.pool.Query(ctx, `SELECT name, sealed FROM secrets WHERE tenant = $1 AND name = ANY($2)`, a.Tenant, a.Spec.GetSecrets())
	_, err := pgx.ForEachRow(rows, []any{&name, &sealed}, func() (err error) {
		if values[name], err = s.keys.OpenSecret(a.Tenant, name, sealed); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the secrets of %s: %w", a.Execution, err)
	}
	return values, nil
}
