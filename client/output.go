package client

import (
	"context"
	"errors"
	"iter"

	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Follow yields an execution's output from its start, as it is printed, until the execution ends.
func (c *Client) Follow(ctx context.Context, id string) iter.Seq2[*sandqv1.OutputPiece, error] {
	return c.StreamOutput(ctx, &sandqv1.StreamOutputRequest{Id: id, Follow: true})
}

// StreamOutput yields the output that a request names. After an outage it goes on where it was, so
// no byte comes twice.
func (c *Client) StreamOutput(ctx context.Context, request *sandqv1.StreamOutputRequest) iter.Seq2[*sandqv1.OutputPiece, error] {
	return func(yield func(*sandqv1.OutputPiece, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		rest := proto.CloneOf(request)
		err := c.retry(ctx, func() error {
			stream, err := c.api.StreamOutput(ctx, proto.CloneOf(rest))
			if err != nil {
				return err
			}
			return receive(stream, func(piece *sandqv1.OutputPiece) error {
				if rest.Offset = proto.CloneOf(piece.GetEnd()); !yield(piece, nil) {
					return errStopped
				}
				return nil
			})
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}
