package bus

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/types/known/emptypb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// runtimeTopic is hashed because a name may hold what a subject cannot.
func runtimeTopic(name, digest string) string {
	return fmt.Sprintf("runtime.%x", sha256.Sum256([]byte(name+" "+digest)))
}

// AskAbout asks a worker that offers a version of a runtime for all of its description.
func (b *Bus) AskAbout(ctx context.Context, worker uuid.UUID, name, digest string) (*sandqv1.Runtime, error) {
	runtime := &sandqv1.Runtime{}
	if err := b.ask(ctx, worker, runtimeTopic(name, digest), &emptypb.Empty{}, runtime); err != nil {
		return nil, fmt.Errorf("asking about the runtime %s: %w", name, err)
	}
	return runtime, nil
}

// OnDescribe answers for runtimes until ctx ends, in the place of any worker that the connection may be.
func (b *Bus) OnDescribe(ctx context.Context, runtimes []*sandqv1.Runtime) error {
	own := "*"
	if b.confinedTo != "" {
		own = owner(idFor(b.confinedTo))
	}
	for _, runtime := range runtimes {
		subject := toWorker + own + ".*." + runtimeTopic(runtime.GetName(), runtime.GetDigest())
		err := b.listen(ctx, subject, decoding(b, subject, func(m *nats.Msg, _ *emptypb.Empty) { b.publish(m.Reply, runtime) }))
		if err != nil {
			return fmt.Errorf("listening for questions about runtimes: %w", err)
		}
	}
	return nil
}
