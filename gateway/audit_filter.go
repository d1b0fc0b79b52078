package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/gateway/internal/check"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const maxSearchTextBytes = 1024

// auditFilter checks a filter, which may be nil, and returns a copy in the form that the store takes.
func (s *service) auditFilter(ctx context.Context, given *sandqv1.AuditFilter) (*sandqv1.AuditFilter, error) {
	f := &sandqv1.AuditFilter{}
	proto.Merge(f, given)
	shared, err := s.executionFilter(ctx, &sandqv1.ListExecutionsRequest{
		States: f.States, Labels: f.Labels, Principal: f.Principal, EndUser: f.EndUser, Language: f.Language,
		StartTime: f.StartTime, EndTime: f.EndTime,
	})
	if err := cmp.Or(err, checkEntryTypes(f.Types), checkEndStates(f.States)); err != nil {
		return nil, err
	}
	if shared.Start != nil && shared.End != nil && !shared.Start.Before(*shared.End) {
		return nil, check.Faultf("end_time", "is not after start_time; give a period that has some length")
	}
	// A spreadsheet has the hash with this prefix.
	f.CodeSha256 = strings.ToLower(f.CodeSha256)
	if bare, found := strings.CutPrefix(f.CodeSha256, "sha256:"); found && bare != "" {
		f.CodeSha256 = bare
	}
	if digest, err := hex.DecodeString(f.CodeSha256); f.CodeSha256 != "" && (err != nil || len(digest) != sha256.Size) {
		return nil, check.Faultf("code_sha256", "%s is not a SHA-256; give its 64 hexadecimal digits", check.Quote(f.CodeSha256))
	}
	if len(f.CodeContains) > maxSearchTextBytes {
		return nil, check.Faultf("code_contains", "is %d bytes long; search for a part of %d or fewer", len(f.CodeContains), maxSearchTextBytes)
	}
	if f.ExecutionId != "" {
		f.ExecutionId = filterID(f.ExecutionId).String()
	}
	f.Language = shared.Language
	f.Types, f.States = slices.Compact(slices.Sorted(slices.Values(f.Types))), slices.Compact(slices.Sorted(slices.Values(f.States)))
	return f, nil
}

func checkEntryTypes(names []string) error {
	known := audit.Types()
	for _, name := range names {
		if !slices.Contains(known, name) {
			return check.Faultf("types", "%s is unknown; give any of %s", check.Quote(name), strings.Join(known, ", "))
		}
	}
	return nil
}

func checkEndStates(states []sandqv1.State) error {
	for _, state := range states {
		if state == sandqv1.State_AWAITING_APPROVAL || state == sandqv1.State_QUEUED || state == sandqv1.State_RUNNING {
			return check.Faultf("states", "the trail is searched by how executions ended; for those that are %v, list executions", state)
		}
	}
	return nil
}
