package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const firstPrincipal = "admin"

var everyRole = []sandqv1.Role{sandqv1.Role_SUBMITTER, sandqv1.Role_APPROVER, sandqv1.Role_AUDITOR, sandqv1.Role_ADMIN}

// CreateOperator creates the first tenant, whose admins create the others, and returns a key with
// every role. If there is such a tenant already, the error is ErrExists.
func (s *Store) CreateOperator(ctx context.Context, name string, ceiling *sandqv1.Limits) (*sandqv1.CreateTenantResponse, error) {
	return s.createTenant(ctx, nil, name, ceiling)
}

// CreateTenant creates a tenant, and returns a key with every role.
func (s *Store) CreateTenant(ctx context.Context, by Actor, name string, ceiling *sandqv1.Limits) (*sandqv1.CreateTenantResponse, error) {
	return s.createTenant(ctx, &by, name, ceiling)
}

func (s *Store) createTenant(ctx context.Context, creator *Actor, name string, ceiling *sandqv1.Limits) (*sandqv1.CreateTenantResponse, error) {
	encoded, err := marshal(ceiling)
	if err != nil {
		return nil, fmt.Errorf("encoding a ceiling: %w", err)
	}
	created := &sandqv1.CreateTenantResponse{Tenant: &sandqv1.Tenant{Name: name, Ceiling: ceiling}}
	err = s.transact(ctx, func(t *tx) error {
		t.queue(`INSERT INTO tenants (name, operator, ceiling) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING create_time`,
			name, creator == nil, encoded).QueryRow(scanCreateTime(&created.Tenant.CreateTime, ErrExists))
		if err := t.flush(ctx); err != nil {
			return err
		}
		t.queue(`INSERT INTO audit_logs (tenant) VALUES ($1)`, name)
		var by audit.Actor
		if creator != nil {
			t.append(creator.Tenant, uuid.Nil, audit.TenantCreated{By: t.actor(creator.Tenant, *creator), Tenant: name, Ceiling: auditLimits(ceiling)})
			by = t.actor(name, *creator)
		}
		t.append(name, uuid.Nil, audit.TenantCreated{By: by, Tenant: name, Ceiling: auditLimits(ceiling)})
		t.createPrincipal(by, name, firstPrincipal, everyRole)
		created.AdminKey = t.createKey(by, name, firstPrincipal, nil)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("tenant %q: %w", name, err)
	}
	return created, nil
}

// scanCreateTime reads what an insert returns, and fails with refusal if it inserted nothing.
func scanCreateTime(into **timestamppb.Timestamp, refusal error) func(pgx.Row) error {
	return func(row pgx.Row) error {
		var at time.Time
		err := row.Scan(&at)
		*into = timestamppb.New(at)
		return noRows(err, refusal)
	}
}

// Tenants lists every tenant, by name.
func (s *Store) Tenants(ctx context.Context) ([]*sandqv1.Tenant, error) {
	rows, _ := s.pool.Query(ctx, `SELECT name, ceiling, create_time FROM tenants ORDER BY name`)
	tenants, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*sandqv1.Tenant, error) {
		var r tenantRow
		scanErr := row.Scan(&r.name, &r.ceiling, &r.createTime)
		tenant, err := r.tenant()
		return tenant, errors.Join(scanErr, err)
	})
	if err != nil {
		return nil, fmt.Errorf("listing tenants: %w", err)
	}
	return tenants, nil
}

type tenantRow struct {
	name       string
	ceiling    []byte
	createTime time.Time
}

func (r tenantRow) tenant() (*sandqv1.Tenant, error) {
	tenant := &sandqv1.Tenant{Name: r.name, Ceiling: &sandqv1.Limits{}, CreateTime: timestamppb.New(r.createTime)}
	return tenant, proto.Unmarshal(r.ceiling, tenant.Ceiling)
}

const lastingAdminSQL = `
	SELECT EXISTS (
		SELECT FROM principals p JOIN api_keys k ON k.tenant = p.tenant AND k.principal = p.name
		WHERE p.tenant = $1 AND 'ADMIN' = ANY(p.roles) AND k.revoke_time IS NULL AND k.expire_time IS NULL)`

// keepingAnAdmin runs a change that takes rights away, unless it would lock the tenant out, now or
// when a key expires. Such changes take turns, or two admins could each remove the other.
func (s *Store) keepingAnAdmin(ctx context.Context, tenant string, change func(*tx)) error {
	return s.transact(ctx, func(t *tx) error {
		t.expectEntries(tenant)
		t.queue(`SELECT FROM tenants WHERE name = $1 FOR NO KEY UPDATE`, tenant)
		change(t)
		t.queue(lastingAdminSQL, tenant).QueryRow(func(row pgx.Row) error {
			var kept bool
			if err := row.Scan(&kept); err != nil || kept {
				return err
			}
			return ErrLastAdmin
		})
		return nil
	})
}
