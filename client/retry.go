package client

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
	// An attempt that lasted this long was being served, so its failure begins a new outage.
	servedFor = 10 * time.Second
)

// retry calls attempt until it ends in anything but UNAVAILABLE or a delay to wait out, or an outage
// has lasted too long. An address where nothing has ever answered is more likely a mistake than an outage.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	var outage time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := attempt()
		if time.Since(began) > servedFor {
			outage, pause = time.Time{}, firstPause
		}
		delay := detail[*errdetails.RetryInfo](err).GetRetryDelay().AsDuration()
		switch {
		case delay > 0 && delay <= c.retryFor:
			outage = time.Time{}
		case status.Code(err) != codes.Unavailable:
			return err
		case !c.reached.Load():
			return fmt.Errorf("no gateway answers at %s; check that this is its gRPC address, and whether it uses TLS: %w",
				c.conn.Target(), err)
		case outage.IsZero():
			outage = time.Now()
		case time.Since(outage) >= c.retryFor:
			return fmt.Errorf("the gateway at %s has been unavailable for %v: %w", c.conn.Target(), c.retryFor, err)
		}
		select {
		case <-time.After(max(delay, pause/2+rand.N(pause/2))): //nolint:gosec // Jitter.
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// detail finds what a RESOURCE_EXHAUSTED error says in a message of type T, or else returns nil.
func detail[T any](err error) (found T) {
	if refusal := status.Convert(err); refusal.Code() == codes.ResourceExhausted {
		for _, d := range refusal.Details() {
			if wanted, ok := d.(T); ok {
				return wanted
			}
		}
	}
	return found
}

func (c *Client) retryUnary(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	return c.retry(ctx, func() error {
		var server peer.Peer
		err := invoke(ctx, method, request, reply, conn, append(options, grpc.Peer(&server))...)
		if server.Addr != nil {
			c.reached.Store(true)
		}
		return err
	})
}

func (c *Client) noteStream(ctx context.Context, description *grpc.StreamDesc, conn *grpc.ClientConn, method string,
	open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := open(ctx, description, conn, method, options...)
	if err == nil {
		c.reached.Store(true)
	}
	return stream, err
}
