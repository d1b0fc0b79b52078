package cli

import (
	"context"
	"io"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// exportBundle writes a bundle to w, and says what to do with it.
func (s *session) exportBundle(ctx context.Context, request *sandqv1.ExportAuditBundleRequest, w io.Writer) error {
	if err := s.AuditBundle(ctx, request, w); err != nil {
		return err
	}
	s.note("the bundle is whole, but not yet verified: run `sandq audit verify FILE --key KEY`")
	return nil
}
