package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"
)

// ErrAliasesChanged says that another call got into a session first. The job has to be checked again.
var ErrAliasesChanged = errors.New("another call got into the session first")

// Aliases are the names that a session's calls have bound, in a form that only the policy reads.
type Aliases struct {
	Session uuid.UUID
	Bound   []byte
	// revision is the one that was read.
	revision int64
}

// Aliases reads those of a session.
func (s *Store) Aliases(ctx context.Context, scope Scope, session uuid.UUID) (*Aliases, error) {
	a := &Aliases{Session: session}
	err := s.pool.QueryRow(ctx, `
		SELECT coalesce(revision, 0), aliases FROM executions e LEFT JOIN session_aliases a ON a.session_id = e.id WHERE`+executionInScope,
		session, scope.Tenant, scope.Principal).Scan(&a.revision, &a.Bound)
	if err != nil {
		return nil, fmt.Errorf("session %s: %w", session, noRows(err, ErrNotFound))
	}
	return a, nil
}

// A call that proves to be a repeat has no row, and binds nothing.
const bindSQL = `
	INSERT INTO session_aliases AS a (session_id, revision, aliases)
	SELECT $2, $3::bigint + 1, coalesce($4::bytea, '') FROM executions WHERE id = $1
	ON CONFLICT (session_id) DO UPDATE SET revision = excluded.revision, aliases = excluded.aliases WHERE a.revision = $3`

// bindAliases follows the insert of jobs. It stores what each call leaves bound, if the call was
// checked against all that those before it bound. Otherwise two calls that are sent at once could
// split an import from its use.
func (t *tx) bindAliases(jobs []*Submission) {
	for _, job := range jobs {
		if a := job.Aliases; a != nil && job.Refusal == "" {
			t.queue(bindSQL, job.ID, a.Session, a.revision, a.Bound).Exec(func(tag pgconn.CommandTag) error {
				if job.Stored && tag.RowsAffected() == 0 {
					return ErrAliasesChanged
				}
				return nil
			})
		}
	}
}

// ForgetAliases deletes those of sessions that have ended.
func (s *Store) ForgetAliases(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		DELETE FROM session_aliases WHERE session_id = ANY(ARRAY(
			SELECT session_id FROM session_aliases WHERE NOT EXISTS (SELECT FROM queue WHERE id = session_id OFFSET 0) FOR UPDATE SKIP LOCKED))`)
	if err != nil {
		return fmt.Errorf("forgetting the aliases of ended sessions: %w", err)
	}
	return nil
}
