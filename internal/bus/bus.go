// Package bus owns all of sandq's use of NATS: its subjects, its streams and their consumers.
//
// Nothing here is durable or acknowledged. Postgres is the record, and every message is either
// repeated by its sender or made up for by a look at Postgres, so a lost one costs only time.
package bus

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

const (
	reconnectWait = 250 * time.Millisecond
	pingInterval  = 2 * time.Second
	replyTimeout  = 2 * time.Second
	writeTimeout  = 5 * time.Second
)

// A Bus is a connection to NATS that outlives the server's restarts. It is safe for concurrent use.
type Bus struct {
	conn *nats.Conn
	js   jetstream.JetStream
	log  *slog.Logger
	// confinedTo is the worker whose credentials it has, or "" if it may do anything.
	confinedTo string
}

// Connect reaches the NATS servers at url, a list separated by commas, just as options say. Dial is
// for servers that may be on another machine.
func Connect(url string, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	conn, err := nats.Connect(url, append([]nats.Option{
		nats.Name("sandq"),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(reconnectWait),
		nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(pingInterval),
		// A write to a link that has gone silent holds the connection's lock, and so holds up the pings.
		nats.FlusherTimeout(writeTimeout),
		nats.ReconnectOnFlusherError(),
		// Messages kept through an outage would arrive stale, and ahead of fresh ones.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost NATS; reconnecting", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS complained", "error", err) }),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("opening JetStream: %w", err)
	}
	if limit := conn.MaxPayload(); limit < maxMessage {
		conn.Close()
		return nil, fmt.Errorf("the NATS server takes messages of only %d bytes: set its max_payload to 1MB or more", limit)
	}
	return &Bus{conn: conn, js: js, log: log}, nil
}

// Close sends what has been published, and disconnects.
func (b *Bus) Close() { b.conn.Close() }

// Ping makes a round trip to the server, which has then seen everything published before.
func (b *Bus) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	if !b.conn.IsConnected() {
		return nats.ErrDisconnected
	}
	return b.conn.FlushWithContext(ctx)
}

// publish returns no error, since no sender could do anything with one that it does not already
// do about a message lost further on.
func (b *Bus) publish(subject string, message proto.Message) {
	data, err := enclose(subject, message)
	if err == nil {
		err = b.conn.Publish(subject, data)
	}
	if err != nil && b.conn.IsConnected() {
		b.log.Warn("a message was not sent", "subject", subject, "error", err)
	}
}

// subscribe hands a subject's messages to handle, one at a time, until ctx ends.
func subscribe[M any, P pointer[M]](ctx context.Context, b *Bus, subject string, handle func(P)) error {
	return b.listen(ctx, subject, decoding(b, subject, func(_ *nats.Msg, message P) { handle(message) }))
}

// listen calls handle until ctx ends.
func (b *Bus) listen(ctx context.Context, subject string, handle nats.MsgHandler) error {
	subscription, err := b.conn.Subscribe(subject, handle)
	if err != nil {
		return fmt.Errorf("subscribing to %s: %w", subject, err)
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() }) // It fails only once the connection is closed.
	return nil
}
