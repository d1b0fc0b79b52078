package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
)

const cursorMarkBytes = 8

var errCursorAstray = status.Error(codes.FailedPrecondition,
	"cursor: it is not a place in this log, so it is another tenant's, or the database was restored from a backup; "+
		"start again without it, from the time of the backup")

// An exportCursor is a place in a log.
type exportCursor struct {
	next int64
	// mark tells the entry before next from any other with that index. It may be unknown.
	mark string
}

func (c exportCursor) String() string {
	return strings.TrimSuffix(strconv.FormatInt(c.next, 10)+"."+c.mark, ".")
}

func cursorAfter(record *store.AuditRecord) exportCursor {
	return exportCursor{record.Index + 1, hex.EncodeToString(new(sha256.Sum256(record.Body))[:cursorMarkBytes])}
}

// cursorAt has no mark if the entry before next has expired.
func (x *exporter) cursorAt(ctx context.Context, next int64) (exportCursor, error) {
	for record, err := range x.store.AuditRecords(ctx, x.tenant, store.AuditQuery{From: next - 1, To: next}) {
		if err != nil {
			return exportCursor{}, err
		}
		return cursorAfter(record), nil
	}
	return exportCursor{next: next}, nil
}

// resume reads a caller's cursor, and checks that the log still leads there.
func (x *exporter) resume(ctx context.Context, text string) (exportCursor, error) {
	index, mark, _ := strings.Cut(text, ".")
	next, err := strconv.ParseInt(index, 10, 64)
	if err != nil || next < 0 || mark != "" && len(mark) != 2*cursorMarkBytes {
		return exportCursor{}, check.Faultf("cursor", "%s is not a cursor; give one that an export sent, or an entry's index", check.Quote(text))
	}
	_, size, err := x.store.AuditRange(ctx, x.tenant, nil)
	if err != nil {
		return exportCursor{}, err
	}
	at, err := x.cursorAt(ctx, next)
	if err == nil && (next > size || mark != "" && at.mark != "" && mark != at.mark) {
		err = errCursorAstray
	}
	return at, err
}
