package bus

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// runtimeSubject is hashed because a name may hold what a subject cannot.
func runtimeSubject(name, digest string) string {
	return fmt.Sprintf("sandq.runtime.%x", sha256.Sum256([]byte(name+" "+digest)))
}

// Describe asks any one worker that offers a version of a runtime for all of its description.
func (b *Bus) Describe(ctx context.Context, name, digest string) (*sandqv1.Runtime, error) {
	answer, err := b.conn.RequestWithContext(ctx, runtimeSubject(name, digest), nil)
	if err != nil {
		return nil, fmt.Errorf("asking about the runtime %s: %w", name, err)
	}
	runtime := &sandqv1.Runtime{}
	return runtime, proto.Unmarshal(answer.Data, runtime)
}

// OnDescribe answers for runtimes until ctx ends.
func (b *Bus) OnDescribe(ctx context.Context, runtimes []*sandqv1.Runtime) error {
	for _, runtime := range runtimes {
		err := b.listen(ctx, runtimeSubject(runtime.GetName(), runtime.GetDigest()), "workers",
			func(message *nats.Msg) { b.publish(message.Reply, runtime) })
		if err != nil {
			return fmt.Errorf("listening for questions about runtimes: %w", err)
		}
	}
	return nil
}
