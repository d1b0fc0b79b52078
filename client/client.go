// Package client is the Go client of sandq.
//
// It gives every submission a request id, and repeats a call that ends UNAVAILABLE, so a gateway
// can restart under it without a job being lost or run twice. When its tenant's queue is full or it
// calls too often, it waits as the gateway asks and goes on. A program that fails is a result, not
// an error. Errors carry a gRPC status, which status.Code reads.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/sandq-dev/sandq/internal/gateways"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// DefaultRetryFor is how long a call outlasts an outage, unless Config says otherwise.
const DefaultRetryFor = time.Minute

// Config says how to reach a gateway.
type Config struct {
	// Address is a gateway's gRPC host and port, or several with commas between. Calls take turns
	// among those that answer.
	Address string
	APIKey  string
	// TLS replaces the default, which is TLS with the system's roots for any host but loopback.
	TLS *tls.Config
	// Plaintext sends everything, the key included, unencrypted to any host.
	Plaintext bool
	// RetryFor is how long a call outlasts an outage of a gateway that was reached before. It is also
	// the longest delay that a call waits out, however often; one that is longer is returned as an error.
	RetryFor time.Duration
}

// A Client calls the gateways of one fleet. It is safe for concurrent use.
type Client struct {
	conn     *grpc.ClientConn
	api      sandqv1.SandqServiceClient
	address  string
	retryFor time.Duration
	reached  atomic.Bool
}

// New returns a client, which connects at its first call.
func New(config Config) (*Client, error) {
	if config.Plaintext && config.TLS != nil {
		return nil, errors.New("choose either TLS or plaintext")
	}
	key := strings.TrimSpace(config.APIKey)
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the API key is empty, or has characters that no key has")
	}
	c := &Client{address: config.Address, retryFor: config.RetryFor}
	if c.retryFor == 0 {
		c.retryFor = DefaultRetryFor
	}
	var err error
	c.conn, err = gateways.Dial(config.Address,
		gateways.Transport(config.Address, config.TLS, config.Plaintext),
		grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + key}),
		grpc.WithUnaryInterceptor(c.retryUnary),
		grpc.WithStreamInterceptor(c.noteStream),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(sandqv1.MaxReplyBytes)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstPause, Multiplier: 2, Jitter: 0.2, MaxDelay: longestPause},
			MinConnectTimeout: 5 * time.Second,
		}))
	if err != nil {
		return nil, err
	}
	c.api = sandqv1.NewSandqServiceClient(c.conn)
	return c, nil
}

// API gives the whole service, for what Client has no method for, such as managing keys. Its calls
// carry the key, and all but the streaming ones are repeated as Client's own are.
func (c *Client) API() sandqv1.SandqServiceClient { return c.api }

// Close ends the calls in progress. Their jobs still run.
func (c *Client) Close() error { return c.conn.Close() }

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity leaves that choice to Config.
func (bearer) RequireTransportSecurity() bool { return false }
