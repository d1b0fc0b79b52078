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
	// A new leader waits this long for each of its streams, out of the time that its lease lasts.
	firstTryTimeout = time.Second
	// This outlasts an election, after which a stream that an operator has replicated is back.
	strandedAfter = 10 * time.Second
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
//
// A cluster that has lost a node may refuse that for many seconds, or for good if it has lost most.
// Meanwhile a plain subscription stands in, which hears the same messages but has no buffer.
type consumer struct {
	bus     *Bus
	stream  stream
	filter  string
	name    string
	deliver nats.MsgHandler
}

// start delivers messages until ctx ends. Once it has returned, what is published to the filter's
// subjects arrives. Around a fault of NATS's, deliveries may overlap and messages repeat.
func (c consumer) start(ctx context.Context) error {
	b := c.bus
	reconnected := b.conn.StatusChanged(nats.CONNECTED)
	var standIn *nats.Subscription
	pull, err := c.open(ctx, firstTryTimeout)
	if err != nil && !misconfigured(err) {
		standIn, err = c.subscribe()
	}
	if err != nil {
		b.conn.RemoveStatusListener(reconnected)
		return err
	}
	go func() {
		defer b.conn.RemoveStatusListener(reconnected)
		if pull == nil {
			pull = c.reopen(ctx, standIn)
		}
		for pull != nil {
			select {
			case <-ctx.Done():
			case <-reconnected:
			case <-pull.Closed():
			}
			pull.Stop()
			standIn, err := c.subscribe()
			if err != nil {
				return // The connection is closed.
			}
			pull = c.reopen(ctx, standIn)
		}
	}()
	return nil
}

func misconfigured(err error) bool {
	return errors.Is(err, nats.ErrNoResponders) ||
		errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
}

func (c consumer) subscribe() (*nats.Subscription, error) {
	return c.bus.conn.Subscribe(c.filter, c.deliver)
}

// reopen tries until it succeeds, and returns nil if there is no longer a reason to.
func (c consumer) reopen(ctx context.Context, standIn *nats.Subscription) jetstream.ConsumeContext {
	defer func() { _ = standIn.Unsubscribe() }() // It fails only once the connection is closed.
	for warned, since := false, time.Now(); ctx.Err() == nil && !c.bus.conn.IsClosed(); {
		pull, err := c.open(ctx, replyTimeout)
		if err == nil {
			return pull
		}
		switch {
		case ctx.Err() != nil || !c.bus.conn.IsConnected():
			since = time.Now()
		case errors.Is(err, jetstream.ErrStreamNotFound): // No scheduler has made it yet.
		case !warned:
			warned = true
			c.bus.log.Warn("cannot consume from JetStream; listening without it meanwhile", "error", err)
		case time.Since(since) > strandedAfter && c.bus.confinedTo == "":
			c.dropIfStranded(ctx)
		}
		select {
		case <-ctx.Done():
		case <-time.After(reconnectWait):
		}
	}
	return nil
}

// dropIfStranded deletes a stream whose node does not answer, so that it can be made again on
// another. NATS itself takes minutes to call that node offline, and never moves the stream.
func (c consumer) dropIfStranded(ctx context.Context) {
	asking, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	if _, err := c.bus.js.Stream(asking, c.stream.name); err == nil || errors.Is(err, jetstream.ErrStreamNotFound) {
		return
	}
	deleting, cancel := context.WithTimeout(ctx, firstTryTimeout)
	defer cancel()
	_ = c.bus.js.DeleteStream(deleting, c.stream.name) // The node that would confirm it is the one that has gone.
}

func (c consumer) open(ctx context.Context, timeout time.Duration) (jetstream.ConsumeContext, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// Whoever may make a stream can have it copy any subject, so a worker waits for the scheduler to.
	if c.bus.confinedTo == "" {
		_, err := c.bus.js.CreateStream(ctx, c.stream.config())
		// A stream that an operator has resized or replicated is left as it is.
		if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return nil, fmt.Errorf("creating the stream %s (the NATS server needs JetStream on, as in deploy/nats.conf): %w", c.stream.name, err)
		}
	}
	source, err := c.bus.js.CreateOrUpdateConsumer(ctx, c.stream.name, jetstream.ConsumerConfig{
		Name:          c.name,
		FilterSubject: c.filter,
		// JetStream never redelivers: only the scheduler decides that something runs again.
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		InactiveThreshold: maxAge,
	})
	if err != nil {
		return nil, fmt.Errorf("creating a consumer of %s: %w", c.filter, err)
	}
	// Two workers with the same credentials have one consumer, and would take each other's messages.
	if c.bus.confinedTo != "" && source.CachedInfo().NumWaiting > 0 {
		return nil, fmt.Errorf("another worker seems to have the credentials of %s: give each its own", c.bus.confinedTo)
	}
	pull, err := source.Consume(func(m jetstream.Msg) { c.deliver(&nats.Msg{Subject: m.Subject(), Data: m.Data()}) },
		jetstream.PullHeartbeat(pullHeartbeat),
		jetstream.PullMaxBytes(pullBytes),
		jetstream.ConsumeErrHandler(func(pull jetstream.ConsumeContext, _ error) { pull.Stop() }))
	if err != nil {
		return nil, fmt.Errorf("pulling from %s: %w", c.filter, err)
	}
	return pull, nil
}
