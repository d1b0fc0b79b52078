//go:build linux

package main

import (
	"context"

	"github.com/sandq-dev/sandq/test/benchsite"
)

type site struct{ *benchsite.Site }

func withSite(ctx context.Context, use func(*site) error) error {
	return benchsite.With(ctx, *binary, func(s *benchsite.Site) error { return use(&site{s}) })
}
