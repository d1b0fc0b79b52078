// Package front owns what every HTTP front end does to call the service for its own caller.
package front

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// MaxBodyBytes is larger than a job, since JSON spells some bytes with several.
const MaxBodyBytes = 4 * sandqv1.MaxJobBytes

// Context has calls over an in-process connection made with an Authorization header's value, and
// from the request's address and within its trace.
func Context(r *http.Request, authorization string) context.Context {
	ctx := metadata.NewOutgoingContext(r.Context(), metadata.MD{
		"authorization": {authorization}, "traceparent": r.Header.Values("Traceparent"), "tracestate": r.Header.Values("Tracestate"),
	})
	if from, err := netip.ParseAddrPort(r.RemoteAddr); err == nil {
		ctx = peer.NewContext(ctx, &peer.Peer{Addr: net.TCPAddrFromAddrPort(from)})
	}
	return ctx
}

// RetryDelay is how long the service asks a caller that it refused to wait, or 0 if waiting cannot help.
func RetryDelay(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok {
			return retry.GetRetryDelay().AsDuration()
		}
	}
	return 0
}
