package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// SecretPrefix starts every API key, so that people and scanners know one when they see it.
const SecretPrefix = "sandq_"

// A SecretHash is all that is kept of an API key. A key has 130 random bits, so a slow hash would
// add nothing.
type SecretHash [sha256.Size]byte

// HashSecret hashes an API key.
func HashSecret(secret string) SecretHash {
	return sha256.Sum256([]byte(secret))
}

// CreateKey makes a key for a principal of the actor's tenant. With no expiry it lasts.
func (s *Store) CreateKey(ctx context.Context, by Actor, principal string, expiry *time.Time) (key *sandqv1.Key, err error) {
	err = s.transact(ctx, func(t *tx) error {
		key = t.createKey(t.actor(by.Tenant, by), by.Tenant, principal, expiry)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("principal %q: %w", principal, err)
	}
	return key, nil
}

func (t *tx) createKey(by audit.Actor, tenant, principal string, expiry *time.Time) *sandqv1.Key {
	id := NewID()
	key := &sandqv1.Key{Id: id.String(), Principal: principal, Secret: SecretPrefix + rand.Text(), ExpireTime: timestamp(expiry)}
	hash := HashSecret(key.GetSecret())
	t.queue(`
		INSERT INTO api_keys (id, tenant, principal, secret_hash, expire_time)
		SELECT $1, tenant, name, $4, $5 FROM principals WHERE tenant = $2 AND name = $3
		RETURNING create_time`, id, tenant, principal, hash[:], expiry).QueryRow(scanCreateTime(&key.CreateTime, ErrNotFound))
	event := audit.KeyCreated{By: by, Key: id, Principal: principal}
	if expiry != nil {
		event.ExpireTime = expiry.UTC()
	}
	t.append(tenant, uuid.Nil, event)
	return key
}

const keyColumns = ` id::text, principal, create_time, expire_time, revoke_time `

func scanKey(row pgx.CollectableRow) (*sandqv1.Key, error) {
	key := &sandqv1.Key{}
	var created, expires, revoked *time.Time
	err := row.Scan(&key.Id, &key.Principal, &created, &expires, &revoked)
	key.CreateTime, key.ExpireTime, key.RevokeTime = timestamp(created), timestamp(expires), timestamp(revoked)
	return key, err
}

func timestamp(t *time.Time) *timestamppb.Timestamp {
	if t == nil {
		return nil
	}
	return timestamppb.New(*t)
}

// Keys lists keys, oldest first.
func (s *Store) Keys(ctx context.Context, scope Scope) ([]*sandqv1.Key, error) {
	rows, _ := s.pool.Query(ctx, `SELECT`+keyColumns+`FROM api_keys k WHERE tenant = $1 AND $2 IN ('', principal) ORDER BY k.id`,
		scope.Tenant, scope.Principal)
	keys, err := pgx.CollectRows(rows, scanKey)
	if err != nil {
		return nil, fmt.Errorf("listing keys: %w", err)
	}
	return keys, nil
}

// RevokeKey revokes a key of the actor's tenant. Doing so again changes nothing.
func (s *Store) RevokeKey(ctx context.Context, by Actor, id uuid.UUID) (key *sandqv1.Key, err error) {
	err = s.keepingAnAdmin(ctx, by.Tenant, func(t *tx) {
		var principal string
		t.queue(`UPDATE api_keys SET revoke_time = now() WHERE id = $1 AND tenant = $2 AND revoke_time IS NULL RETURNING principal`,
			id, by.Tenant).Query(eachRow([]any{&principal}, func() error {
			t.append(by.Tenant, uuid.Nil, audit.KeyRevoked{By: t.actor(by.Tenant, by), Key: id, Principal: principal})
			return nil
		}))
		t.queue(`SELECT`+keyColumns+`FROM api_keys WHERE id = $1 AND tenant = $2`, id, by.Tenant).Query(func(rows pgx.Rows) (err error) {
			key, err = pgx.CollectOneRow(rows, scanKey)
			return noRows(err, ErrNotFound)
		})
	})
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", id, err)
	}
	return key, nil
}

// An Identity is whom a key belongs to.
type Identity struct {
	Key       uuid.UUID
	Tenant    *sandqv1.Tenant
	Principal *sandqv1.Principal
	// Operator tells whether the tenant is the first one.
	Operator bool
	// Expiry is nil for a key that lasts.
	Expiry  *time.Time
	Revoked bool
	// Policy marks the one that is in force for the tenant.
	Policy PolicyMark
}

const identitySQL = `
	SELECT k.id, k.expire_time, k.revoke_time IS NOT NULL, t.operator, t.name, t.ceiling, t.quota, t.create_time, p.name, p.roles, p.create_time,
	       coalesce(policy.version, 0), policy.mac
	FROM api_keys k
		LEFT JOIN LATERAL (SELECT version, mac FROM policies WHERE tenant = k.tenant ORDER BY version DESC LIMIT 1) policy ON true,
		LATERAL (SELECT * FROM tenants WHERE name = k.tenant OFFSET 0) t,
		LATERAL (SELECT * FROM principals WHERE tenant = k.tenant AND name = k.principal OFFSET 0) p
	WHERE k.secret_hash = $1`

// Identity looks up a key. It may have expired, or been revoked.
func (s *Store) Identity(ctx context.Context, hash SecretHash) (*Identity, error) {
	var who Identity
	var t tenantRow
	var p principalRow
	var mac []byte
	err := s.pool.QueryRow(ctx, identitySQL, hash[:]).
		Scan(&who.Key, &who.Expiry, &who.Revoked, &who.Operator, &t.name, &t.ceiling, &t.quota, &t.createTime, &p.name, &p.roles, &p.createTime,
			&who.Policy.Version, &mac)
	if err == nil {
		who.Principal, who.Policy.mac = p.principal(), string(mac)
		who.Tenant, err = t.tenant()
	}
	if err != nil {
		return nil, fmt.Errorf("looking up a key: %w", noRows(err, ErrNotFound))
	}
	return &who, nil
}
