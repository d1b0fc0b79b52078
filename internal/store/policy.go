package store

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// ErrPolicyAltered stops a tenant's jobs, since nobody can say what they should be checked against.
var ErrPolicyAltered = errors.New("the stored policy is not the one that was set; have an admin set it again, and tell whoever runs this service")

// A PolicyMark tells one stored policy from all others. A version alone is used again after a restore
// from backup. It is zero for a tenant that has never set one.
type PolicyMark struct {
	Version int32
	mac     string
}

func policyMAC(key []byte, tenant string, p *sandqv1.Policy) []byte {
	return audit.MAC(key, fmt.Appendf(nil, "policy %s %d %s %s", tenant, p.GetVersion(), p.GetAuthor(), p.GetYaml()))[:16]
}

const policySQL = `
	SELECT version, file, author, create_time, mac FROM policies WHERE tenant = $1 AND version <= coalesce(nullif($2, 0), 2147483647)
	ORDER BY version DESC LIMIT 1`

// scanPolicy gives version 0 for no row. A policy comes with ErrPolicyAltered too.
func (s *Store) scanPolicy(row pgx.Row, tenant string) (*sandqv1.Policy, error) {
	p := &sandqv1.Policy{}
	var created time.Time
	var mac []byte
	if err := row.Scan(&p.Version, &p.Yaml, &p.Author, &created, &mac); err != nil {
		return p, noRows(err, nil)
	}
	if p.CreateTime = timestamppb.New(created); !hmac.Equal(mac, policyMAC(s.keys.AuditMAC, tenant, p)) {
		return p, ErrPolicyAltered
	}
	return p, nil
}

// Policy reads a version of a tenant's policy, or for 0 the one in force.
func (s *Store) Policy(ctx context.Context, tenant string, version int32) (*sandqv1.Policy, error) {
	p, err := s.scanPolicy(s.pool.QueryRow(ctx, policySQL, tenant, version), tenant)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the policy: %w", err)
	case version != 0 && version != p.GetVersion():
		return nil, fmt.Errorf("version %d of the policy: %w", version, ErrNotFound)
	}
	return p, nil
}

// SetPolicy puts a file, which the caller has checked, in force. If it is already, nothing changes.
func (s *Store) SetPolicy(ctx context.Context, by Actor, file string) (p *sandqv1.Policy, err error) {
	err = s.transact(ctx, func(t *tx) error {
		t.expectEntries(by.Tenant)
		t.queue(`SELECT FROM tenants WHERE name = $1 FOR NO KEY UPDATE`, by.Tenant)
		t.queue(policySQL, by.Tenant, 0).QueryRow(func(row pgx.Row) (err error) {
			p, err = s.scanPolicy(row, by.Tenant)
			if !errors.Is(err, ErrPolicyAltered) && (err != nil || p.GetYaml() == file) {
				return err
			}
			p = &sandqv1.Policy{Version: p.GetVersion() + 1, Yaml: file, Author: by.Principal}
			t.queue(`INSERT INTO policies (tenant, version, author, file, mac) VALUES ($1, $2, $3, $4, $5) RETURNING create_time`,
				by.Tenant, p.GetVersion(), by.Principal, file, policyMAC(t.macKey, by.Tenant, p)).QueryRow(scanCreateTime(&p.CreateTime, ErrExists))
			t.append(by.Tenant, uuid.Nil, audit.PolicySet{By: t.actor(by.Tenant, by), Version: p.GetVersion(), Policy: t.conceal(by.Tenant, "policy", file)})
			return nil
		})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("setting the policy: %w", err)
	}
	return p, nil
}
