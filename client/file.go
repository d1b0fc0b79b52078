package client

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const chunkBytes = 256 << 10

// Upload stores content for jobs to take as an input file. After an outage it starts again if
// content can seek, and otherwise fails.
func (c *Client) Upload(ctx context.Context, content io.Reader) (file *sandqv1.File, err error) {
	seeker, ok := content.(io.Seeker)
	if !ok {
		return c.upload(ctx, content)
	}
	start, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil { // A pipe.
		return c.upload(ctx, content)
	}
	err = c.retry(ctx, func() (err error) {
		if _, err = seeker.Seek(start, io.SeekStart); err == nil {
			file, err = c.upload(ctx, content)
		}
		return err
	})
	return file, err
}

func (c *Client) upload(ctx context.Context, content io.Reader) (*sandqv1.File, error) {
	// Cancelling is what keeps the server from storing a file that could not be read to its end.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.api.UploadFile(ctx)
	if err != nil {
		return nil, err
	}
	for {
		// gRPC may hold on to a message that it was given, so each has its own buffer.
		chunk := make([]byte, chunkBytes)
		n, readErr := content.Read(chunk)
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return nil, fmt.Errorf("reading the file to upload: %w", readErr)
		}
		// If a send fails, CloseAndRecv tells why.
		if (n > 0 && stream.Send(&sandqv1.FileChunk{Data: chunk[:n]}) != nil) || readErr != nil {
			return stream.CloseAndRecv()
		}
	}
}

// Download writes the content of an uploaded file, or of an execution's output file, to w.
func (c *Client) Download(ctx context.Context, id string, w io.Writer) error {
	return c.download(ctx, w, func(ctx context.Context) (grpc.ServerStreamingClient[sandqv1.FileChunk], error) {
		return c.api.DownloadFile(ctx, &sandqv1.DownloadFileRequest{Id: id})
	})
}

// download is for content that is the same each time it is opened.
func (c *Client) download(ctx context.Context, w io.Writer, open func(context.Context) (grpc.ServerStreamingClient[sandqv1.FileChunk], error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var written int64
	return c.retry(ctx, func() error {
		stream, err := open(ctx)
		if err != nil {
			return err
		}
		skip := written // A second attempt is sent the file from its start.
		return receive(stream, func(chunk *sandqv1.FileChunk) error {
			seen := min(skip, int64(len(chunk.Data)))
			skip -= seen
			n, err := w.Write(chunk.Data[seen:])
			written += int64(n)
			return err
		})
	})
}

// receive handles each message of a stream, until its end or an error.
func receive[T any](stream grpc.ServerStreamingClient[T], handle func(*T) error) error {
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = handle(message)
		}
		if err != nil {
			return err
		}
	}
}
