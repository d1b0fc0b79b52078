package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"path"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// More than any filter needs.
const maxRecordedRequestBytes = 128 << 10

// A disclosure is what a method's replies may give away.
type disclosure int

const (
	// ofTrail is entries, or something worked out from them.
	ofTrail disclosure = 1 << iota
	// ofNamed is something of the execution that the request's id leads to.
	ofNamed
)

// disclosures has the methods whose replies do not tell what they give away. A reply that is an
// execution or holds some needs no row.
var disclosures = map[string]disclosure{
	sandqv1.SandqService_StreamOutput_FullMethodName:     ofNamed,
	sandqv1.SandqService_DownloadFile_FullMethodName:     ofNamed,
	sandqv1.SandqService_DownloadSnapshot_FullMethodName: ofNamed,
	sandqv1.SandqService_GetAuditReceipt_FullMethodName:  ofNamed,
	sandqv1.SandqService_RenderExecution_FullMethodName:  ofNamed,
	sandqv1.SandqService_GetJob_FullMethodName:           ofNamed,

	sandqv1.SandqService_GetAuditStory_FullMethodName:      ofTrail | ofNamed,
	sandqv1.SandqService_ListAuditEntries_FullMethodName:   ofTrail,
	sandqv1.SandqService_GetAuditReport_FullMethodName:     ofTrail,
	sandqv1.SandqService_ExportAuditEntries_FullMethodName: ofTrail,
	sandqv1.SandqService_ExportAuditBundle_FullMethodName:  ofTrail,
	sandqv1.SandqService_CheckAuditLog_FullMethodName:      ofTrail,
}

// recordRead commits what a reply gives away of the trail or of other principals' executions. It
// tells whether that settles the call, so that a stream has one record however long it runs.
func (g *guard) recordRead(ctx context.Context, method string, request, reply any) (settled bool, err error) {
	who := callerOf(ctx)
	if who == nil {
		return true, nil
	}
	read, kind := store.Reading{Method: path.Base(method)}, disclosures[method]
	if kind&ofTrail != 0 {
		if read.Trail, err = requestText(request.(proto.Message)); err != nil {
			return false, err
		}
	}
	if kind&ofNamed != 0 {
		if read.Execution, read.Owner, err = g.named(ctx, who, request); err != nil {
			return false, err
		}
	}
	switch reply := reply.(type) {
	case *sandqv1.StreamBatchResultsResponse:
		if len(reply.GetExecutions()) == 0 {
			return false, nil
		}
		if first := reply.GetExecutions()[0]; !who.owns(first) {
			read.Batch, read.Owner = uuid.MustParse(first.GetBatchId()), first.GetPrincipal()
		}
	case *sandqv1.Execution:
		if !who.owns(reply) {
			read.Execution, read.Owner = uuid.MustParse(reply.GetId()), reply.GetPrincipal()
		}
	case *sandqv1.Session:
		if !who.owns(reply) {
			read.Execution, read.Owner = uuid.MustParse(reply.GetId()), reply.GetPrincipal()
		}
	case *sandqv1.ListSessionsResponse:
		for _, session := range reply.GetSessions() {
			if !who.owns(session) {
				read.Listed = append(read.Listed, uuid.MustParse(session.GetId()))
			}
		}
	case interface{ GetExecutions() []*sandqv1.Execution }:
		for _, execution := range reply.GetExecutions() {
			if !who.owns(execution) {
				read.Listed = append(read.Listed, uuid.MustParse(execution.GetId()))
			}
		}
	}
	err = g.store.RecordRead(ctx, who.actor, read)
	return err == nil, err
}

func (who *caller) owns(execution interface{ GetPrincipal() string }) bool {
	return execution.GetPrincipal() == who.actor.Principal
}

// named finds the execution that a request reads from, unless it is the caller's own.
func (g *guard) named(ctx context.Context, who *caller, request any) (id uuid.UUID, owner string, err error) {
	text, _, isOutput := strings.Cut(request.(interface{ GetId() string }).GetId(), ".")
	if id, err = readID("execution", text); err != nil {
		return uuid.Nil, "", err
	}
	_, isFile := request.(*sandqv1.DownloadFileRequest)
	switch _, isSnapshot := request.(*sandqv1.DownloadSnapshotRequest); {
	case isSnapshot: // Any submitter can read a volume, whoever wrote it.
		id, owner, err = g.store.Saver(ctx, who.actor.Tenant, id)
	case who.scope == who.actor.Own(), isFile && !isOutput: // Only its owner can read an upload.
		return uuid.Nil, "", nil
	default:
		owner, err = g.store.Submitter(ctx, who.actor.Tenant, id)
	}
	if err != nil || owner == who.actor.Principal {
		return uuid.Nil, "", err
	}
	return id, owner, nil
}

// requestText is a request as JSON, without the spaces that protojson scatters.
func requestText(request proto.Message) (string, error) {
	if size := proto.Size(request); size > maxRecordedRequestBytes {
		return "", check.Faultf("filter", "is %d bytes, too long to put on record; shorten it to %d KiB", size, maxRecordedRequestBytes>>10)
	}
	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(request)
	if err != nil {
		return "", check.Faultf("filter", "cannot be put on record: %v", err)
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, text)
	return compact.String(), err
}
