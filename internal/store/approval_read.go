package store

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// How an approval stands is read from its entries, so no row can say otherwise than the trail does.
// Each comes with the commitment to its reason, as "text".
const approvalEntries = `
	FROM audit_entries a, LATERAL (SELECT a.body::jsonb ->> 'reason') AS stated (text)
	WHERE a.execution_id = e.id AND a.type IN ('execution.held', 'execution.approved', 'execution.denied') `

const approvalColumn = `(
	SELECT jsonb_agg(a.body::jsonb || jsonb_build_object('words', (SELECT address FROM audit_addresses WHERE commitment =` + decodeCommitment + `)))` +
	approvalEntries + `)`

// readApproval takes what approvalColumn gives, which is null for a job that was never held.
func readApproval(column []byte) (approval *sandqv1.Approval, err error) {
	var entries []struct {
		audit.Held
		By          audit.Actor
		Type, Words string
		Time        time.Time
	}
	if column != nil {
		approval, err = &sandqv1.Approval{}, json.Unmarshal(column, &entries)
	}
	for _, e := range entries {
		if e.Type == e.Held.Type() {
			approval.ExpireTime = timestamppb.New(e.ExpireTime)
			continue
		}
		approval.Approver, approval.Reason, approval.DecideTime = e.By.Principal, e.Words, timestamppb.New(e.Time)
		approval.Approved = e.Type == audit.Approved{}.Type()
	}
	return approval, err
}

// forgetScreening deletes what applying the policy left of ended executions, besides their findings:
// approvers' reasons, and the names that sessions had bound.
func (t *tx) forgetScreening(ids []uuid.UUID) {
	t.queue(`
		DELETE FROM audit_addresses WHERE commitment = ANY(ARRAY(
			SELECT reason FROM executions e, LATERAL (SELECT`+decodeCommitment+`AS reason`+approvalEntries+`OFFSET 0) given
			WHERE e.id = ANY($1) AND e.flagged))`, ids)
	t.queue(`DELETE FROM session_aliases WHERE session_id = ANY($1)`, ids)
}
