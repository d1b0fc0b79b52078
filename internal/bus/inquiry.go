package bus

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Inquire asks a worker how an attempt is going, and waits for the answer until ctx ends.
func (b *Bus) Inquire(ctx context.Context, worker uuid.UUID, inquiry *fleetv1.Inquiry) (*sandqv1.Progress, error) {
	question, _ := proto.Marshal(inquiry) // It has no text that could be invalid.
	answer, err := b.conn.RequestWithContext(ctx, inquirySubject+worker.String(), question)
	if err != nil {
		return nil, fmt.Errorf("asking worker %s: %w", worker, err)
	}
	progress := &sandqv1.Progress{}
	return progress, proto.Unmarshal(answer.Data, progress)
}

// OnInquiry answers a worker's inquiries until ctx ends.
func (b *Bus) OnInquiry(ctx context.Context, worker uuid.UUID, answer func(*fleetv1.Inquiry) *sandqv1.Progress) error {
	return b.listen(ctx, inquirySubject+worker.String(), "", func(message *nats.Msg) {
		if inquiry := (&fleetv1.Inquiry{}); proto.Unmarshal(message.Data, inquiry) == nil {
			b.publish(message.Reply, answer(inquiry))
		}
	})
}
