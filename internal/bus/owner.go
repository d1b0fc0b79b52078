package bus

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/google/uuid"
)

// The first half of a worker's id is its owner, and the second its incarnation. A worker with
// credentials has the owner that its name gives, and they open only that owner's subjects. So the
// id alone leads to a worker, and nobody keeps a list of whose each id is.
const (
	toWorker   = "sandq.to."
	fromWorker = "sandq.from."
	toAll      = "sandq.all."

	// named is the UUID version of an id whose owner comes from a name.
	named = 8
)

func idFor(name string) uuid.UUID {
	id, digest := uuid.New(), sha256.Sum256([]byte("sandq worker "+name))
	copy(id[:8], digest[:])
	id[6] = named<<4 | id[6]&0x0f
	return id
}

func owner(worker uuid.UUID) string { return hex.EncodeToString(worker[:8]) }

// subjectOf is OWNER.INCARNATION between a direction and a topic.
func subjectOf(direction string, worker uuid.UUID, topic string) string {
	return direction + owner(worker) + "." + hex.EncodeToString(worker[8:]) + "." + topic
}

// NewWorkerID gives an id that this connection may go by.
func (b *Bus) NewWorkerID() uuid.UUID {
	if b.confinedTo == "" {
		return uuid.New()
	}
	return idFor(b.confinedTo)
}

// WorkerName is the only name that this connection's credentials may go by, or "" if any will do.
func (b *Bus) WorkerName() string { return b.confinedTo }

// WorkerRights lists the subjects that the worker of that name may publish and subscribe to.
func WorkerRights(name string) (publish, subscribe []string) {
	own := owner(idFor(name))
	consumer := assignments.name + "." + own
	return []string{
			fromWorker + own + ".>",
			// The server holds the consumer's name and filter to those in the subject.
			"$JS.API.CONSUMER.CREATE." + consumer + "." + assignmentsOf(own),
			"$JS.API.CONSUMER.MSG.NEXT." + consumer,
		}, []string{
			toWorker + own + ".>",
			toAll + ">",
		}
}
