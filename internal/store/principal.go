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

// CreatePrincipal adds a principal to the actor's tenant.
func (s *Store) CreatePrincipal(ctx context.Context, by Actor, name string, roles []sandqv1.Role) (principal *sandqv1.Principal, err error) {
	err = s.transact(ctx, func(t *tx) error {
		principal = t.createPrincipal(t.actor(by.Tenant, by), by.Tenant, name, roles)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("principal %q: %w", name, err)
	}
	return principal, nil
}

func (t *tx) createPrincipal(by audit.Actor, tenant, name string, roles []sandqv1.Role) *sandqv1.Principal {
	principal, names := &sandqv1.Principal{Name: name, Roles: roles}, column(roles, sandqv1.Role.String)
	t.queue(`INSERT INTO principals (tenant, name, roles) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING create_time`,
		tenant, name, names).QueryRow(scanCreateTime(&principal.CreateTime, ErrExists))
	t.append(tenant, uuid.Nil, audit.PrincipalCreated{By: by, Principal: name, Roles: names})
	return principal
}

// UpdatePrincipal replaces the roles of a principal of the actor's tenant.
func (s *Store) UpdatePrincipal(ctx context.Context, by Actor, name string, roles []sandqv1.Role) (*sandqv1.Principal, error) {
	principal, names := &sandqv1.Principal{Name: name, Roles: roles}, column(roles, sandqv1.Role.String)
	err := s.keepingAnAdmin(ctx, by.Tenant, func(t *tx) {
		t.queue(`UPDATE principals SET roles = $3 WHERE tenant = $1 AND name = $2 RETURNING create_time`,
			by.Tenant, name, names).QueryRow(scanCreateTime(&principal.CreateTime, ErrNotFound))
		t.append(by.Tenant, uuid.Nil, audit.PrincipalUpdated{By: t.actor(by.Tenant, by), Principal: name, Roles: names})
	})
	if err != nil {
		return nil, fmt.Errorf("principal %q: %w", name, err)
	}
	return principal, nil
}

// Principals lists a tenant's principals, by name.
func (s *Store) Principals(ctx context.Context, tenant string) ([]*sandqv1.Principal, error) {
	rows, _ := s.pool.Query(ctx, `SELECT name, roles, create_time FROM principals WHERE tenant = $1 ORDER BY name`, tenant)
	principals, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*sandqv1.Principal, error) {
		var r principalRow
		err := row.Scan(&r.name, &r.roles, &r.createTime)
		return r.principal(), err
	})
	if err != nil {
		return nil, fmt.Errorf("listing principals: %w", err)
	}
	return principals, nil
}

type principalRow struct {
	name       string
	roles      []string
	createTime time.Time
}

func (r principalRow) principal() *sandqv1.Principal {
	roles := column(r.roles, func(name string) sandqv1.Role { return sandqv1.Role(sandqv1.Role_value[name]) })
	return &sandqv1.Principal{Name: r.name, Roles: roles, CreateTime: timestamppb.New(r.createTime)}
}
