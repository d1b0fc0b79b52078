package client

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var errExportComplete = errors.New("the export is complete")

// ExportAudit passes each part of an export of the tenant's trail to handle. After an outage it goes
// on from the last part's cursor, so no entry is missed or repeated. It returns nil only after the
// last part, which a request that follows the trail never reaches.
func (c *Client) ExportAudit(ctx context.Context, request *sandqv1.ExportAuditEntriesRequest, handle func(*sandqv1.ExportAuditEntriesResponse) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cursor := request.GetCursor()
	err := c.retry(ctx, func() error {
		rest := &sandqv1.ExportAuditEntriesRequest{}
		proto.Merge(rest, request)
		rest.Cursor = cursor
		stream, err := c.api.ExportAuditEntries(ctx, rest)
		if err != nil {
			return err
		}
		return receive(stream, func(part *sandqv1.ExportAuditEntriesResponse) error {
			cursor = part.GetCursor()
			if err := handle(part); err != nil || !part.GetComplete() {
				return err
			}
			return errExportComplete
		})
	})
	switch {
	case errors.Is(err, errExportComplete):
		return nil
	case err == nil:
		return errors.New("the export was cut short")
	}
	return err
}
