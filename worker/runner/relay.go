package runner

import (
	"context"
	"time"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// These bound what a job that prints without end costs the gateway and Postgres.
const (
	relayInterval = 200 * time.Millisecond
	relayBytes    = 512 << 10 // of each stream
)

// A relay sends a running job's output to the gateway. What it has no time for comes in the Outcome.
type relay struct {
	running *sandbox.Running
	gateway Gateway
	// sent is how far standard output and standard error have been sent.
	sent [2]int64
}

func (r *relay) run() {
	over := r.running.Over()
	for ticker := time.Tick(relayInterval); ; {
		r.send(over)
		select {
		case <-over.Done():
			return
		case <-ticker:
		}
	}
}

// send tells whether it sent anything. What fails to go is tried again by the next call.
func (r *relay) send(ctx context.Context) bool {
	var pieces []*fleetv1.Printed
	ends := r.sent
	for i, stream := range []sandqv1.Stream{sandqv1.Stream_STDOUT, sandqv1.Stream_STDERR} {
		if offset, data := r.running.Output(stream == sandqv1.Stream_STDERR, r.sent[i], relayBytes); len(data) > 0 {
			pieces, ends[i] = append(pieces, &fleetv1.Printed{Stream: stream, Offset: offset, Data: data}), offset+int64(len(data))
		}
	}
	if len(pieces) == 0 || r.gateway.Append(ctx, pieces) != nil {
		return false
	}
	r.sent = ends
	return true
}

// finish sends the rest, for an attempt that will have no Outcome.
func (r *relay) finish(ctx context.Context) {
	for more := true; more; {
		more = r.send(ctx)
	}
}
