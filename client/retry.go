package client

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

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

// retry calls attempt until it ends in anything but UNAVAILABLE, or an outage has lasted too long.
// An address where nothing has ever answered is more likely a mistake than an outage.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	var outage time.Time
	var pause time.Duration
	for {
		began := time.Now()
		err := attempt()
		if status.Code(err) != codes.Unavailable {
			return err
		}
		if !c.reached.Load() {
			return fmt.Errorf("no gateway answers at %s; check that this is its gRPC address, and whether it uses TLS: %w",
				c.address, err)
		}
		if outage.IsZero() || time.Since(began) > servedFor {
			outage, pause = time.Now(), firstPause
		}
		if time.Since(outage) >= c.retryFor {
			return fmt.Errorf("the gateway at %s has been unavailable for %v: %w", c.address, c.retryFor, err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)): //nolint:gosec // Jitter.
			pause = min(2*pause, longestPause)
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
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
