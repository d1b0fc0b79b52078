// Package migrations owns the database schema, as numbered SQL files in goose's format.
package migrations

import "embed"

// Files holds every migration.
//
//go:embed *.sql
var Files embed.FS
