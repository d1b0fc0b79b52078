// Package saves owns a job's checkpoint and volumes on a worker: it fills them before the job
// starts, and sends what has changed in them since.
package saves

import (
	"context"
	"crypto/sha256"
	"iter"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A Gateway keeps folders between attempts. fleetv1.BlobService says what the parts are.
type Gateway interface {
	Restore(ctx context.Context, receive func(*fleetv1.FolderPart) error) error
	// Save may go through parts more than once.
	Save(ctx context.Context, parts iter.Seq2[*fleetv1.FolderPart, error]) error
}

// A Refusal says why folders cannot be saved as they are, which is no fault of the worker's.
type Refusal string

func (r Refusal) Error() string { return string(r) }

type digest = [sha256.Size]byte

// Folders are those of one attempt, in the order of its Spec. They serve one call at a time.
type Folders struct {
	gateway Gateway
	spec    *fleetv1.Spec
	// known are the chunks that the gateway has for the attempt.
	known map[digest]bool
	// recorded stands for the trees that there is no need to save, unless it is zero.
	recorded digest
}

// New gives folders that are taken to be empty until they are restored.
func New(gateway Gateway, spec *fleetv1.Spec) *Folders {
	return &Folders{gateway: gateway, spec: spec, recorded: sha256.Sum256(nil)}
}

// Path is where a job finds a folder.
func Path(folder *fleetv1.Folder) string {
	if folder.GetVolume() == "" {
		return "/checkpoint"
	}
	return "/volumes/" + folder.GetVolume()
}
