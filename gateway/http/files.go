package http

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const uploadChunkBytes = 256 << 10

func (h *handler) upload(w http.ResponseWriter, r *http.Request, _ map[string]string) {
	file, err := h.sendFile(r)
	if err != nil {
		fail(w, err)
		return
	}
	answer(w, http.StatusOK, file)
}

func (h *handler) sendFile(r *http.Request) (*sandqv1.File, error) {
	if r.ContentLength > sandqv1.MaxFileBytes {
		return nil, status.Errorf(codes.InvalidArgument, "the file is %d bytes, past the limit of %d MiB; split it", r.ContentLength, sandqv1.MaxFileBytes>>20)
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
		return nil, status.Error(codes.InvalidArgument, "the body is a form; send the file's bytes alone, as curl --data-binary @FILE does")
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	stream, err := h.api.UploadFile(ctx)
	if err != nil {
		return nil, err
	}
	for buffer := make([]byte, uploadChunkBytes); ; {
		n, readErr := r.Body.Read(buffer)
		// If the service has stopped listening, its reply says why.
		if stream.Send(&sandqv1.FileChunk{Data: buffer[:n]}) != nil || errors.Is(readErr, io.EOF) {
			return stream.CloseAndRecv()
		}
		if readErr != nil {
			return nil, status.Errorf(codes.InvalidArgument, "the body broke off, so no file was made: %v", readErr)
		}
	}
}

func (h *handler) download(w http.ResponseWriter, r *http.Request, path map[string]string) {
	attach(w, r, "application/octet-stream", h.api.DownloadFile, &sandqv1.DownloadFileRequest{Id: path["id"]})
}

func (h *handler) downloadSnapshot(w http.ResponseWriter, r *http.Request, path map[string]string) {
	attach(w, r, "application/x-tar", h.api.DownloadSnapshot, &sandqv1.DownloadSnapshotRequest{Id: path["id"]})
}

type chunkStream = grpc.ServerStreamingClient[sandqv1.FileChunk]

// attach answers with the bytes that a method sends.
func attach[R any](w http.ResponseWriter, r *http.Request, contentType string,
	method func(context.Context, R, ...grpc.CallOption) (chunkStream, error), request R,
) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	stream, err := method(ctx, request)
	if err != nil {
		fail(w, err)
		return
	}
	// A job may have written this, so no browser is to render it.
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", "attachment")
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return
		}
		if err == nil {
			_, err = w.Write(chunk.GetData())
		}
		if err != nil {
			// Breaking the connection is the only way left to say that the file is not whole.
			panic(http.ErrAbortHandler)
		}
	}
}
