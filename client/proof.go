package client

import (
	"context"
	"io"

	"google.golang.org/grpc"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// AuditBundle writes a bundle of the tenant's trail to w. Package audit/bundle verifies it.
func (c *Client) AuditBundle(ctx context.Context, request *sandqv1.ExportAuditBundleRequest, w io.Writer) error {
	return c.copyBundle(ctx, w, func(ctx context.Context) (grpc.ServerStreamingClient[sandqv1.FileChunk], error) {
		return c.api.ExportAuditBundle(ctx, request)
	})
}

// AuditReceipt writes the bundle of one execution to w.
func (c *Client) AuditReceipt(ctx context.Context, id string, w io.Writer) error {
	return c.copyBundle(ctx, w, func(ctx context.Context) (grpc.ServerStreamingClient[sandqv1.FileChunk], error) {
		return c.api.GetAuditReceipt(ctx, &sandqv1.GetAuditReceiptRequest{Id: id})
	})
}

// copyBundle outlasts an outage only until its first byte, since no two bundles are alike.
func (c *Client) copyBundle(ctx context.Context, w io.Writer, open func(context.Context) (grpc.ServerStreamingClient[sandqv1.FileChunk], error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var stream grpc.ServerStreamingClient[sandqv1.FileChunk]
	var first *sandqv1.FileChunk
	err := c.retry(ctx, func() (err error) {
		if stream, err = open(ctx); err == nil {
			first, err = stream.Recv()
		}
		return err
	})
	if err != nil {
		return err
	}
	write := func(chunk *sandqv1.FileChunk) error {
		_, err := w.Write(chunk.GetData())
		return err
	}
	if err := write(first); err != nil {
		return err
	}
	return receive(stream, write)
}

// CheckAuditLog has the server compare all that it stores of the tenant's trail with its seals. It
// passes each message to progress, and starts again after an outage.
func (c *Client) CheckAuditLog(ctx context.Context, progress func(*sandqv1.CheckAuditLogResponse) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return c.retry(ctx, func() error {
		stream, err := c.api.CheckAuditLog(ctx, &sandqv1.CheckAuditLogRequest{})
		if err != nil {
			return err
		}
		return receive(stream, progress)
	})
}
