package store

import (
	"context"
	"crypto/hmac"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const jobSQL = `
	SELECT e.language, e.labels, e.end_user, e.salt, e.spec, e.removal IS NOT NULL, a.body, a.mac
	FROM executions e LEFT JOIN LATERAL (SELECT body, mac FROM audit_entries WHERE execution_id = e.id AND type || '' = ANY($4) LIMIT 1) a ON true
	WHERE` + executionInScope

// Job reads what was submitted: its Language, Labels, EndUser, Spec and MaxAttempts. It holds those
// against the entry that recorded them, so whoever controls the database cannot show an approver one
// job and have another run. If they differ, the error is ErrJobAltered.
func (s *Store) Job(ctx context.Context, scope Scope, id uuid.UUID) (*Submission, error) {
	job := &Submission{ID: id, Spec: &fleetv1.Spec{}}
	var salt, spec, entry, mac []byte
	var removed bool
	err := s.pool.QueryRow(ctx, jobSQL, id, scope.Tenant, scope.Principal, []string{audit.Accepted{}.Type(), audit.Refused{}.Type()}).
		Scan(&job.Language, &job.Labels, &job.EndUser, &salt, &spec, &removed, &entry, &mac)
	copy(job.salt[:], salt)
	switch {
	case err != nil:
		err = noRows(err, ErrNotFound)
	case removed:
		err = ErrContentGone
	case !hmac.Equal(mac, audit.MAC(s.keys.AuditMAC, entry)) || proto.Unmarshal(spec, job.Spec) != nil || !job.completeFrom(entry):
		err = ErrJobAltered
	}
	if err != nil {
		return nil, fmt.Errorf("execution %s: %w", id, err)
	}
	return job, nil
}

// completeFrom takes from the entry of a submission what the rows lack, and tells whether the rest agrees.
func (j *Submission) completeFrom(entry []byte) bool {
	var stated struct {
		audit.Accepted
		Execution uuid.UUID
	}
	if json.Unmarshal(entry, &stated) != nil || stated.Execution != j.ID {
		return false
	}
	j.Position, j.MaxAttempts = stated.Position, stated.MaxAttempts
	stored := acceptedEvent(j)
	stored.By = stated.By
	return reflect.DeepEqual(stored, stated.Accepted)
}
