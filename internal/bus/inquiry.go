package bus

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const inquiryTopic = "inquiry"

// Inquire asks a worker how an attempt is going, and waits for the answer until ctx ends.
func (b *Bus) Inquire(ctx context.Context, worker uuid.UUID, inquiry *fleetv1.Inquiry) (*sandqv1.Progress, error) {
	progress := &sandqv1.Progress{}
	if err := b.ask(ctx, worker, inquiryTopic, inquiry, progress); err != nil {
		return nil, fmt.Errorf("asking worker %s: %w", worker, err)
	}
	return progress, nil
}

// OnInquiry answers a worker's inquiries until ctx ends.
func (b *Bus) OnInquiry(ctx context.Context, worker uuid.UUID, answer func(*fleetv1.Inquiry) *sandqv1.Progress) error {
	subject := subjectOf(toWorker, worker, inquiryTopic)
	return b.listen(ctx, subject, decoding(b, subject, func(m *nats.Msg, inquiry *fleetv1.Inquiry) { b.publish(m.Reply, answer(inquiry)) }))
}

// ask takes the answer on one of the worker's own subjects, so that it needs no right to any inbox.
func (b *Bus) ask(ctx context.Context, worker uuid.UUID, topic string, question, answer proto.Message) error {
	subject, reply := subjectOf(toWorker, worker, topic), subjectOf(fromWorker, worker, "answer."+rand.Text())
	data, err := enclose(subject, question)
	if err != nil {
		return err
	}
	answers, err := b.conn.SubscribeSync(reply)
	if err != nil {
		return err
	}
	defer func() { _ = answers.Unsubscribe() }() // It fails only once the connection is closed.
	if err := b.conn.PublishRequest(subject, reply, data); err != nil {
		return err
	}
	m, err := answers.NextMsgWithContext(ctx)
	if err != nil {
		return err
	}
	return unwrap(m, answer)
}
