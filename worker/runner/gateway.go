package runner

import (
	"context"
	"errors"
	"io"
	"iter"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	"github.com/sandq-dev/sandq/worker/saves"
)

// A Gateway holds what of an attempt does not ride in a message.
type Gateway interface {
	Read(ctx context.Context, digest []byte, w io.Writer) error
	Write(ctx context.Context, r io.Reader) (*fleetv1.Content, error)
	// Append stores output while the job runs.
	Append(ctx context.Context, pieces []*fleetv1.Printed) error
	// Secrets gives the values of those that the job names, and leaves out any that are deleted.
	Secrets(ctx context.Context) (map[string]string, error)
	// Record returns once the connections are in the audit trail.
	Record(ctx context.Context, connections []*fleetv1.Connection) error
	saves.Gateway
}

// Offline is the Gateway of a job that nobody submitted, and whose input and output are small.
type Offline struct{}

var errOffline = errors.New("there is no gateway")

// Read fails.
func (Offline) Read(context.Context, []byte, io.Writer) error { return errOffline }

// Write fails.
func (Offline) Write(context.Context, io.Reader) (*fleetv1.Content, error) { return nil, errOffline }

// Append has nobody to pass the output to.
func (Offline) Append(context.Context, []*fleetv1.Printed) error { return nil }

// Secrets fails.
func (Offline) Secrets(context.Context) (map[string]string, error) { return nil, errOffline }

// Record fails.
func (Offline) Record(context.Context, []*fleetv1.Connection) error { return errOffline }

// Restore fails.
func (Offline) Restore(context.Context, func(*fleetv1.FolderPart) error) error { return errOffline }

// Save fails.
func (Offline) Save(context.Context, iter.Seq2[*fleetv1.FolderPart, error]) error { return errOffline }
