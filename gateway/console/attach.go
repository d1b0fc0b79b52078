package console

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"

	"google.golang.org/grpc"

	"github.com/sandq-dev/sandq/internal/holdback"
	"github.com/sandq-dev/sandq/render"
)

// An attachment sends its headers with its first bytes. Until then a failure can be told on a page.
type attachment struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.begun {
		// A job may have written this, so no browser is to render it, and none that does is to run it.
		h := a.w.Header()
		h.Set("Content-Type", "application/octet-stream")
		h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": render.VisibleLine(a.name)}))
		h.Set("Content-Security-Policy", "default-src 'none'; sandbox")
		a.begun = true
	}
	return a.w.Write(p)
}

// attach answers with a file to save.
func (v *visit) attach(name string, write func(io.Writer) error) error {
	sent := &attachment{w: v.w, name: name}
	file := &holdback.Writer{To: sent}
	err := write(file)
	if err == nil {
		err = file.Finish()
	}
	if err != nil && sent.begun {
		// Breaking the connection is the only way left to say that the file is not whole.
		panic(http.ErrAbortHandler)
	}
	return err
}

// attachStream answers with the data that a method sends.
func attachStream[Request, Reply any, Chunk interface {
	*Reply
	GetData() []byte
}](v *visit, name string, method func(context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Reply], error), request Request) error {
	return v.attach(name, func(w io.Writer) error {
		stream, err := method(v.ctx, request)
		for err == nil {
			var chunk Chunk
			if chunk, err = stream.Recv(); err == nil {
				_, err = w.Write(chunk.GetData())
			} else if errors.Is(err, io.EOF) {
				return nil
			}
		}
		return err
	})
}
