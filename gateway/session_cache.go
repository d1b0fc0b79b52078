package gateway

import (
	"sync"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	knownSessionsBytes = 16 << 20
	// Labels and end users can be erased, so they must not stay in memory for long.
	knownSessionsAge = time.Minute
)

// knownSessions spares a call the reading of its session. Of what it holds only the fields that never
// change may be used: that a session has ended is for the scheduler to tell.
type knownSessions struct {
	mu    sync.Mutex
	byID  map[uuid.UUID]knownSession
	bytes int
}

type knownSession struct {
	tenant string
	*sandqv1.Session
}

// find is nil unless the session is known, and the principal's.
func (k *knownSessions) find(tenant, principal string, id uuid.UUID) *sandqv1.Session {
	k.mu.Lock()
	defer k.mu.Unlock()
	if known := k.byID[id]; known.tenant == tenant && known.GetPrincipal() == principal {
		return known.Session
	}
	return nil
}

func (k *knownSessions) add(tenant string, id uuid.UUID, session *sandqv1.Session) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byID == nil {
		k.byID, k.bytes = map[uuid.UUID]knownSession{}, 0
		time.AfterFunc(knownSessionsAge, k.forget)
	}
	if k.bytes < knownSessionsBytes {
		k.byID[id], k.bytes = knownSession{tenant, session}, k.bytes+proto.Size(session)
	}
}

func (k *knownSessions) forget() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.byID = nil
}
