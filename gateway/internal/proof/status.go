package proof

import (
	"context"

	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/internal/sealed"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Status tells how far a log is sealed, with the proofs asked for. Damage is part of the answer.
func Status(ctx context.Context, reader *sealed.Reader, name string, request *sandqv1.GetAuditSealRequest) (*sandqv1.AuditSeal, error) {
	status, err := reader.Store.SealStatus(ctx, name)
	if err != nil {
		return nil, err
	}
	reply := &sandqv1.AuditSeal{LogSize: max(status.LogSize, 0), LagSeconds: max(status.Lag.Seconds(), 0), Fault: status.Fault}
	if status.Time.Valid {
		reply.SealTime = timestamppb.New(status.Time.Time)
	}
	log, err := reader.Open(ctx, name, status.Note)
	if err == nil {
		reply.Seal, reply.SealedSize, reply.Handovers = log.Note, log.Head.N, log.Chain.Handovers
		err = prove(ctx, reader.Store, log, request, reply)
	}
	if err == nil && reply.Fault == "" && status.LogSize < log.Head.N {
		err = sealed.Damage("the log is shorter than its seal: it was cut or dropped")
	}
	if sealed.IsDamage(err) {
		reply.Fault, err = err.Error(), nil
	}
	return reply, err
}

func prove(ctx context.Context, db *store.Store, log *sealed.Log, request *sandqv1.GetAuditSealRequest, reply *sandqv1.AuditSeal) (err error) {
	for _, size := range request.GetKnownSizes() {
		var proof tlog.TreeProof
		if size > 0 && size < log.Head.N {
			if proof, err = tlog.ProveTree(log.Head.N, size, log.Tree); err != nil {
				return err
			}
		}
		reply.Consistency = append(reply.Consistency, proofMessage(proof))
	}
	if !request.GetRestores() {
		return nil
	}
	filter := &sandqv1.AuditFilter{Types: []string{audit.LogRestored{}.Type()}}
	for record, err := range db.AuditRecords(ctx, log.Log, store.AuditQuery{Filter: filter, To: log.Head.N}) {
		if err != nil {
			return err
		}
		proof, err := tlog.ProveRecord(log.Head.N, record.Index, log.Tree)
		if err != nil {
			return err
		}
		reply.Restores = append(reply.Restores, &sandqv1.ProvenAuditEntry{Body: string(record.Body), Inclusion: proofMessage(proof)})
	}
	return nil
}

func proofMessage(hashes []tlog.Hash) *sandqv1.AuditProof {
	proof := &sandqv1.AuditProof{}
	for _, hash := range hashes {
		proof.Hashes = append(proof.Hashes, hash[:])
	}
	return proof
}
