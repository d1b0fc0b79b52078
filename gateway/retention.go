package gateway

import (
	"cmp"
	"context"
	"encoding/hex"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const maxRetentionDays = 36600

func (s *service) GetRetention(ctx context.Context, _ *sandqv1.GetRetentionRequest) (*sandqv1.Retention, error) {
	return s.store.PreviewRetention(ctx, callerOf(ctx).scope.Tenant, func(*sandqv1.Retention) error { return nil })
}

func (s *service) UpdateRetention(ctx context.Context, request *sandqv1.UpdateRetentionRequest) (*sandqv1.Retention, error) {
	if request.ContentDays == nil && request.EntryDays == nil {
		return nil, check.Faultf("content_days", "is missing; give it, entry_days or both")
	}
	change := func(r *sandqv1.Retention) error {
		r.ContentDays, r.EntryDays = *cmp.Or(request.ContentDays, &r.ContentDays), *cmp.Or(request.EntryDays, &r.EntryDays)
		return checkPeriods(r.GetContentDays(), r.GetEntryDays())
	}
	if request.GetDryRun() {
		return s.store.PreviewRetention(ctx, callerOf(ctx).scope.Tenant, change)
	}
	return s.store.UpdateRetention(ctx, callerOf(ctx).actor, change)
}

func checkPeriods(content, entries int32) error {
	const outside = "is %d; give 1 to %d, or 0 to keep for ever"
	switch {
	case content < 0 || content > maxRetentionDays:
		return check.Faultf("content_days", outside, content, maxRetentionDays)
	case entries < 0 || entries > maxRetentionDays:
		return check.Faultf("entry_days", outside, entries, maxRetentionDays)
	case entries > 0 && (content == 0 || content > entries):
		return check.Faultf("content_days", "content cannot outlast the entries that vouch for it; give 1 to %d, or raise entry_days", entries)
	}
	return nil
}

func (s *service) DeleteFile(ctx context.Context, request *sandqv1.DeleteFileRequest) (*sandqv1.File, error) {
	id, err := readID("upload", request.GetId())
	if err != nil {
		return nil, err
	}
	who := callerOf(ctx)
	content, err := s.store.DeleteUpload(ctx, who.actor, who.scope, id)
	if err != nil {
		return nil, err
	}
	return &sandqv1.File{Id: id.String(), Size: content.GetSize(), Sha256: hex.EncodeToString(content.GetDigest())}, nil
}

// whileBusy makes a chore that repeats step for as long as it gets anywhere. It runs under ctx, not
// a chore's deadline: a group that took longer than that would be tried for ever.
func whileBusy(ctx context.Context, step func(context.Context) (progress bool, err error)) func(context.Context) error {
	return func(context.Context) error {
		for {
			if progress, err := step(ctx); err != nil || !progress {
				return err
			}
		}
	}
}
