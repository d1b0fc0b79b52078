package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
func (s *Store) CreateOperator(ctx context.Context, tenant *sandqv1.Tenant) (*sandqv1.CreateTenantResponse, error) {
	return s.createTenant(ctx, nil, tenant)
}

// CreateTenant creates a tenant of the given name, ceiling and quota, and returns a key with every role.
func (s *Store) CreateTenant(ctx context.Context, by Actor, tenant *sandqv1.Tenant) (*sandqv1.CreateTenantResponse, error) {
	return s.createTenant(ctx, &by, tenant)
}

func (s *Store) createTenant(ctx context.Context, creator *Actor, tenant *sandqv1.Tenant) (*sandqv1.CreateTenantResponse, error) {
	name := tenant.GetName()
	created := &sandqv1.CreateTenantResponse{Tenant: tenant}
	tenant.Usage = &sandqv1.Usage{}
	err := s.transact(ctx, func(t *tx) error {
		row, err := newTenantRow(tenant)
		if err != nil {
			return err
		}
		t.queue(`INSERT INTO tenants (name, operator, ceiling, quota) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING create_time`,
			name, creator == nil, row.ceiling, row.quota).QueryRow(scanCreateTime(&tenant.CreateTime, ErrExists))
		if err := t.flush(ctx); err != nil {
			return err
		}
		t.queue(`INSERT INTO audit_logs (tenant, max_queued, max_stored) VALUES ($1, $2, $3)`,
			name, tenant.GetQuota().GetQueuedJobs(), tenant.GetQuota().GetStoredBytes())
		var by audit.Actor
		if creator != nil {
			t.append(creator.Tenant, uuid.Nil, tenantEvent(t.actor(creator.Tenant, *creator), tenant))
			by = t.actor(name, *creator)
		}
		t.append(name, uuid.Nil, tenantEvent(by, tenant))
		t.createPrincipal(by, name, firstPrincipal, everyRole)
		created.AdminKey = t.createKey(by, name, firstPrincipal, nil)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("tenant %q: %w", name, err)
	}
	return created, nil
}

// UpdateTenant stores the ceiling and quota that change leaves a tenant with. Updates take turns,
// so none undoes another.
func (s *Store) UpdateTenant(ctx context.Context, by Actor, name string, change func(*sandqv1.Tenant) error) (tenant *sandqv1.Tenant, err error) {
	err = s.transact(ctx, func(t *tx) error {
		t.queue(selectTenantsSQL+`WHERE name = $1 FOR NO KEY UPDATE OF t`, name).Query(func(rows pgx.Rows) (err error) {
			tenant, err = pgx.CollectOneRow(rows, scanTenant)
			return noRows(err, ErrNotFound)
		})
		if err := t.flush(ctx); err != nil {
			return err
		}
		if err := change(tenant); err != nil {
			return err
		}
		row, err := newTenantRow(tenant)
		if err != nil {
			return err
		}
		t.queue(`UPDATE tenants SET ceiling = $2, quota = $3 WHERE name = $1`, name, row.ceiling, row.quota)
		for _, log := range slices.Compact([]string{by.Tenant, name}) {
			t.append(log, uuid.Nil, audit.TenantUpdated(tenantEvent(t.actor(log, by), tenant)))
		}
		t.lockLogs() // Both heads, in their order, before one of them is written to.
		t.queue(`UPDATE audit_logs SET max_queued = $2, max_stored = $3 WHERE tenant = $1`,
			name, tenant.GetQuota().GetQueuedJobs(), tenant.GetQuota().GetStoredBytes())
		return t.flush(ctx)
	})
	if err != nil {
		return nil, fmt.Errorf("tenant %q: %w", name, err)
	}
	return tenant, nil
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

const selectTenantsSQL = `
	SELECT name, ceiling, quota, create_time, running, queued, stored
	FROM tenants t JOIN audit_logs l ON l.tenant = t.name `

func scanTenant(row pgx.CollectableRow) (*sandqv1.Tenant, error) {
	var r tenantRow
	used := &sandqv1.Usage{}
	scanErr := row.Scan(&r.name, &r.ceiling, &r.quota, &r.createTime, &used.RunningJobs, &used.QueuedJobs, &used.StoredBytes)
	tenant, err := r.tenant()
	tenant.Usage = used
	return tenant, errors.Join(scanErr, err)
}

// Tenant reads a tenant, with its usage.
func (s *Store) Tenant(ctx context.Context, name string) (*sandqv1.Tenant, error) {
	rows, _ := s.pool.Query(ctx, selectTenantsSQL+`WHERE name = $1`, name)
	tenant, err := pgx.CollectOneRow(rows, scanTenant)
	if err != nil {
		return nil, fmt.Errorf("tenant %q: %w", name, noRows(err, ErrNotFound))
	}
	return tenant, nil
}

// Tenants lists every tenant with its usage, by name.
func (s *Store) Tenants(ctx context.Context) ([]*sandqv1.Tenant, error) {
	rows, _ := s.pool.Query(ctx, selectTenantsSQL+`ORDER BY name`)
	tenants, err := pgx.CollectRows(rows, scanTenant)
	if err != nil {
		return nil, fmt.Errorf("listing tenants: %w", err)
	}
	return tenants, nil
}

type tenantRow struct {
	name           string
	ceiling, quota []byte
	createTime     time.Time
}

func newTenantRow(tenant *sandqv1.Tenant) (r tenantRow, err error) {
	if r.ceiling, err = marshal(tenant.GetCeiling()); err == nil {
		r.quota, err = marshal(tenant.GetQuota())
	}
	return r, err
}

func (r tenantRow) tenant() (*sandqv1.Tenant, error) {
	tenant := &sandqv1.Tenant{Name: r.name, Ceiling: &sandqv1.Limits{}, Quota: &sandqv1.Quota{}, CreateTime: timestamppb.New(r.createTime)}
	return tenant, errors.Join(proto.Unmarshal(r.ceiling, tenant.Ceiling), proto.Unmarshal(r.quota, tenant.Quota))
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
