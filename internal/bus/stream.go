package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// By this age a message has been sent again or made up for, so keeping it gains nothing.
	maxAge = 30 * time.Second
	// After a reconnect a pull can stall for half a minute unless heartbeats show it up.
	pullHeartbeat = time.Second
	// The most that a consumer holds unread in its own memory.
	pullBytes = 8 << 20
)

// A stream is a bounded window of messages in the server's memory. Each is dropped once delivered,
// and at once if nobody consumes its subject.
type stream struct {
	name     string
	subjects string
	maxBytes int64
}

func (s stream) config() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:      s.name,
		Subjects:  []string{s.subjects},
		Storage:   jetstream.MemoryStorage,
		Retention: jetstream.InterestPolicy,
		Discard:   jetstream.DiscardOld,
		MaxBytes:  s.maxBytes,
		MaxAge:    maxAge,
	}
}

// A consumer pulls one subject from a stream. A restart of the server forgets both, so whenever
// the pull is in doubt it makes them again.
type consumer struct {
	bus     *Bus
	stream  stream
	subject string
	name    string
	deliver func([]byte)
}

// consume hands messages to handle until ctx ends. Once it has returned, what is published to
// subject is kept for it. Calls of handle may overlap just after a reconnect.
func consume[M any, P pointer[M]](ctx context.Context, b *Bus, s stream, subject, name string, handle func(P)) error {
	c := consumer{bus: b, stream: s, subject: subject, name: name, deliver: decoding(b, subject, handle)}
	reconnected := b.conn.StatusChanged(nats.CONNECTED)
	pull, err := c.open(ctx)
	if err != nil {
		b.conn.RemoveStatusListener(reconnected)
		return err
	}
	go func() {
		defer b.conn.RemoveStatusListener(reconnected)
		for pull != nil {
			select {
			case <-ctx.Done():
			case <-reconnected:
			case <-pull.Closed():
			}
			pull.Stop()
			pull = c.reopen(ctx)
		}
	}()
	return nil
}

// reopen tries until it succeeds, and returns nil if there is no longer a reason to.
func (c consumer) reopen(ctx context.Context) jetstream.ConsumeContext {
	for warned := false; ctx.Err() == nil && !c.bus.conn.IsClosed(); {
		pull, err := c.open(ctx)
		if err == nil {
			return pull
		}
		if !warned && ctx.Err() == nil && c.bus.conn.IsConnected() {
			warned = true
			c.bus.log.Warn("cannot consume; trying again", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(reconnectWait):
		}
	}
	return nil
}

func (c consumer) open(ctx context.Context) (jetstream.ConsumeContext, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	_, err := c.bus.js.CreateStream(ctx, c.stream.config())
	// A stream that an operator has resized or replicated is left as it is.
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil, fmt.Errorf("creating the stream %s (the NATS server needs JetStream on, as in deploy/nats.conf): %w", c.stream.name, err)
	}
	source, err := c.bus.js.CreateOrUpdateConsumer(ctx, c.stream.name, jetstream.ConsumerConfig{
		Name:          c.name,
		FilterSubject: c.subject,
		// JetStream never redelivers: only the scheduler decides that something runs again.
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		InactiveThreshold: maxAge,
	})
	if err != nil {
		return nil, fmt.Errorf("creating a consumer of %s: %w", c.subject, err)
	}
	pull, err := source.Consume(func(m jetstream.Msg) { c.deliver(m.Data()) },
		jetstream.PullHeartbeat(pullHeartbeat),
		jetstream.PullMaxBytes(pullBytes),
		jetstream.ConsumeErrHandler(func(pull jetstream.ConsumeContext, _ error) { pull.Stop() }))
	if err != nil {
		return nil, fmt.Errorf("pulling from %s: %w", c.subject, err)
	}
	return pull, nil
}
