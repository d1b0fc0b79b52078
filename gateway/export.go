package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/gateway/internal/export"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// A message is sent once it holds this much, so it passes that by one record at most.
	exportMessageBytes = 256 << 10
	// A follower asks for the size of its log this often. A notice would cost every commit.
	trailPollInterval = 250 * time.Millisecond
)

var exportFormats = map[sandqv1.ExportFormat]export.Format{
	sandqv1.ExportFormat_EXPORT_FORMAT_UNSPECIFIED: export.JSONL{},
	sandqv1.ExportFormat_JSONL:                     export.JSONL{},
	sandqv1.ExportFormat_CSV:                       export.CSV{},
	sandqv1.ExportFormat_OCSF:                      export.OCSF{},
}

// An exporter is one call of ExportAuditEntries.
type exporter struct {
	store  *store.Store
	tenant string
	stream sandqv1.SandqService_ExportAuditEntriesServer
	format export.Format
	query  store.AuditQuery
	// unsent is the text that leads up to at.
	unsent *bytes.Buffer
	at     exportCursor
}

func (s *service) ExportAuditEntries(request *sandqv1.ExportAuditEntriesRequest, stream sandqv1.SandqService_ExportAuditEntriesServer) error {
	ctx := stream.Context()
	filter, err := s.auditFilter(ctx, request.GetFilter())
	if err != nil {
		return err
	}
	if err := checkExport(request); err != nil {
		return err
	}
	x := &exporter{
		store: s.store, tenant: callerOf(ctx).scope.Tenant, stream: stream, format: exportFormats[request.GetFormat()],
		query: store.AuditQuery{Filter: filter, Disclose: !request.GetWithoutContent()}, unsent: &bytes.Buffer{},
	}
	if request.GetCursor() == "" {
		x.unsent.Write(x.format.Header())
	} else if x.at, err = x.resume(ctx, request.GetCursor()); err != nil {
		return err
	}
	// This puts the export on record, so it holds its own entry.
	if err := x.send(false); err != nil {
		return err
	}
	if request.GetFollow() {
		return x.follow(ctx, s.waiters.dismissed)
	}
	if _, err := x.catchUp(ctx); err != nil {
		return err
	}
	x.unsent.Write(x.format.Footer(x.at.next))
	return x.send(true)
}

func checkExport(request *sandqv1.ExportAuditEntriesRequest) error {
	switch {
	case exportFormats[request.GetFormat()] == nil:
		return check.Faultf("format", "is %d; give JSONL, CSV or OCSF", request.GetFormat())
	case !request.GetFollow():
		return nil
	case request.GetFormat() == sandqv1.ExportFormat_CSV:
		return check.Faultf("follow", "a spreadsheet needs a whole file; follow in JSONL or OCSF")
	case request.GetFilter().GetEndTime() != nil:
		return check.Faultf("follow", "has no end; leave out the end of the period")
	case len(request.GetFilter().GetStates()) > 0:
		return check.Faultf("follow", "would miss the entries of an execution that has not yet ended; leave out the states")
	}
	return nil
}

func (x *exporter) follow(ctx context.Context, dismissed <-chan struct{}) error {
	for {
		moved, err := x.catchUp(ctx)
		if moved && err == nil {
			err = x.send(false)
		}
		if err != nil {
			return err
		}
		select {
		case <-time.After(trailPollInterval):
		case <-ctx.Done():
			return ctx.Err()
		case <-dismissed:
			return status.Error(codes.Unavailable, "the gateway is shutting down; go on from the last cursor")
		}
	}
}

// catchUp writes the entries up to the log's present end. Indexes are given out in the order of
// commits, so none can appear behind the cursor later.
func (x *exporter) catchUp(ctx context.Context) (moved bool, err error) {
	_, size, err := x.store.AuditRange(ctx, x.tenant, nil)
	if err != nil || size == x.at.next {
		return false, err
	}
	if size < x.at.next {
		return false, errCursorAstray
	}
	x.query.From, x.query.To = x.at.next, size
	err = x.store.ExportRecords(ctx, x.tenant, x.query, func(stored store.ExportedRecord) error {
		if err := x.write(ctx, stored); err != nil {
			return fmt.Errorf("entry %d: %w", stored.Index, err)
		}
		if x.unsent.Len() < exportMessageBytes {
			return nil
		}
		x.at = cursorAfter(stored.AuditRecord)
		return x.send(false)
	})
	if err == nil {
		x.at, err = x.cursorAt(ctx, size)
	}
	return true, err
}

func (x *exporter) write(ctx context.Context, stored store.ExportedRecord) error {
	record := &export.Record{Body: stored.Body, Submitter: stored.Submitter, Language: stored.Language, EndUser: stored.EndUser}
	for _, member := range stored.Members {
		start := &prefixWriter{room: x.format.Room(member.Name)}
		if start.room == 0 {
			continue
		}
		content, err := legible(ctx, x.store, x.tenant, member)
		if err == nil {
			err = x.store.ReadContent(ctx, x.tenant, content, start)
		}
		value := export.Value{Name: member.Name, Gone: member.Gone || errors.Is(err, store.ErrContentGone)}
		if !value.Gone {
			if err != nil && !errors.Is(err, errNoRoom) {
				return err
			}
			value.Items, value.Data, value.Size, value.Digest = member.Items, start.data, content.GetSize(), member.Digest
		}
		record.Values = append(record.Values, value)
	}
	return x.format.Append(x.unsent, record)
}

func (x *exporter) send(complete bool) error {
	message := &sandqv1.ExportAuditEntriesResponse{Data: x.unsent.Bytes(), Cursor: x.at.String(), Complete: complete}
	x.unsent = &bytes.Buffer{} // gRPC may hold on to a message.
	return x.stream.Send(message)
}

var errNoRoom = errors.New("the rest is not wanted")

// A prefixWriter keeps the start of a value, and stops the reading of the rest.
type prefixWriter struct {
	room int
	data []byte
}

func (w *prefixWriter) Write(p []byte) (int, error) {
	n := min(len(p), w.room-len(w.data))
	if w.data = append(w.data, p[:n]...); len(w.data) == w.room {
		return n, errNoRoom
	}
	return n, nil
}
