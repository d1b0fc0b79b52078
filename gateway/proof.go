package gateway

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/bundle"
	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/gateway/internal/proof"
	"github.com/sandq-dev/sandq/internal/sealed"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const maxKnownSizes = 100

func (s *service) GetAuditKeys(context.Context, *sandqv1.GetAuditKeysRequest) (*sandqv1.AuditKeys, error) {
	keys := &sandqv1.AuditKeys{Key: s.trail.Signer.Key()}
	for _, retired := range s.trail.Keys.Retired {
		keys.RetiredKeys = append(keys.RetiredKeys, retired.Key)
	}
	return keys, nil
}

func (s *service) GetAuditSeal(ctx context.Context, request *sandqv1.GetAuditSealRequest) (*sandqv1.AuditSeal, error) {
	if count := len(request.GetKnownSizes()); count > maxKnownSizes {
		return nil, check.Faultf("known_sizes", "has %d sizes; give at most %d", count, maxKnownSizes)
	}
	who := callerOf(ctx)
	reply, err := proof.Status(ctx, s.trail, who.actor.Tenant, request)
	if err != nil || !who.Operator {
		return reply, err
	}
	faults, err := s.store.SealFaults(ctx)
	reply.StoppedLogs = slices.Sorted(maps.Keys(faults))
	return reply, err
}

func (s *service) ExportAuditBundle(request *sandqv1.ExportAuditBundleRequest, stream sandqv1.SandqService_ExportAuditBundleServer) error {
	ctx := stream.Context()
	filter, err := s.auditFilter(ctx, request.GetFilter())
	if err != nil {
		return err
	}
	header, err := bundleHeader(filter, request.GetWithoutContent())
	if err != nil {
		return err
	}
	open, tenant := s.trail.Current, callerOf(ctx).actor.Tenant
	if request.GetSealedOnly() {
		open = s.trail.Latest
	}
	log, err := open(ctx, tenant)
	if err == nil && !request.GetSealedOnly() {
		// The first reply puts this export on record. With that entry under its seal, a bundle
		// proves how recent it is, and that a period which was quiet to the last is over.
		if err = stream.Send(&sandqv1.FileChunk{}); err == nil {
			log, err = open(ctx, tenant)
		}
	}
	if err == nil && log.Head.N == 0 {
		err = sealed.Damage("none of the log is sealed")
	}
	if err == nil {
		err = proof.Export(ctx, s.trail, log, header, filter, chunkWriter(stream.Send))
	}
	return unprovable(err)
}

func bundleHeader(filter *sandqv1.AuditFilter, withoutContent bool) (header bundle.Header, err error) {
	header.Claim, header.Content = bundle.Complete, bundle.AllContent
	if withoutContent {
		header.Content = bundle.NoContent
	}
	if !proto.Equal(filter, &sandqv1.AuditFilter{StartTime: filter.StartTime, EndTime: filter.EndTime}) {
		header.Claim = bundle.Selection
		if !withoutContent { // A filter may quote content.
			header.Filter, err = protojson.MarshalOptions{UseProtoNames: true}.Marshal(filter)
		}
		return header, err
	}
	if filter.StartTime != nil {
		header.Start = filter.StartTime.AsTime()
	}
	if filter.EndTime != nil {
		header.End = filter.EndTime.AsTime()
	}
	return header, nil
}

func (s *service) GetAuditReceipt(request *sandqv1.GetAuditReceiptRequest, stream sandqv1.SandqService_GetAuditReceiptServer) error {
	ctx := stream.Context()
	scope := callerOf(ctx).scope
	id, err := readID("execution", request.GetId())
	if err != nil {
		return err
	}
	if _, err := s.store.Execution(ctx, scope, id); err != nil {
		return err
	}
	filter := &sandqv1.AuditFilter{ExecutionId: id.String()}
	// Who else has read it is for auditors to ask, and would make a receipt grow without end.
	for _, name := range audit.Types() {
		if name != (audit.ExecutionRead{}).Type() {
			filter.Types = append(filter.Types, name)
		}
	}
	if filter, err = s.auditFilter(ctx, filter); err != nil {
		return err
	}
	log, err := s.trail.Current(ctx, scope.Tenant)
	if err == nil {
		header := bundle.Header{Claim: bundle.Receipt, Content: bundle.BriefContent, Execution: id}
		err = proof.Export(ctx, s.trail, log, header, filter, chunkWriter(stream.Send))
	}
	return unprovable(err)
}

func (s *service) CheckAuditLog(_ *sandqv1.CheckAuditLogRequest, stream sandqv1.SandqService_CheckAuditLogServer) error {
	ctx := stream.Context()
	return proof.Check(ctx, s.trail, callerOf(ctx).actor.Tenant, stream.Send)
}

func unprovable(err error) error {
	if sealed.IsDamage(err) {
		return status.Errorf(codes.FailedPrecondition, "the log cannot be proved: %v. An auditor can look into it with `sandq audit check`", err)
	}
	return err
}
