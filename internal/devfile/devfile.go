// Package devfile owns the file through which the CLI finds a running `sandq dev`.
//
// Each server has a file of its own, which only its user can read, and keeps it locked while it
// lives. So the key is never sent to whatever has taken the port of a server that was killed.
package devfile

import "errors"

// A Server is the way into a running `sandq dev`.
type Server struct {
	// Address is the gRPC host and port.
	Address string `json:"address"`
	// URL is the root of the HTTP API.
	URL    string `json:"url"`
	APIKey string `json:"api_key"`
}

// Why Find found no server.
var (
	ErrNone  = errors.New("no `sandq dev` is running")
	ErrStale = errors.New("the last `sandq dev` ended without shutting down")
)
