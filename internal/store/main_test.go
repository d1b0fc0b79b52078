//go:build linux

package store_test

import (
	"testing"

	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
)

func TestMain(m *testing.M) { postgrestest.Main(m) }
