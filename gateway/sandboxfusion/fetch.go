package sandboxfusion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"google.golang.org/grpc"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A reply is built in memory, and a request may name one file in any number of ways.
const maxFetchedBytes = 64 << 20

// fetch adds the files asked for: as the job left them, or as they were given if it wrote nothing there.
func (h *handler) fetch(ctx context.Context, asked *request, result *sandqv1.Result, answer *reply) (err error) {
	files := map[string]*sandqv1.OutputFile{}
	for name, data := range asked.Files {
		// If some of what the job wrote was not kept, any of these may be out of date.
		if data != nil && !result.GetFilesTruncated() {
			files[path.Clean(name)] = &sandqv1.OutputFile{Data: data, Size: int64(len(data))}
		}
	}
	for _, file := range result.GetFiles() {
		files[file.GetPath()] = file
	}
	room, leftOut := int64(maxFetchedBytes), false
	for _, name := range asked.FetchFiles {
		switch file := files[path.Clean(name)]; {
		case answer.Files[name] != nil:
		case file == nil:
			leftOut = leftOut || result.GetFilesTruncated()
		case file.GetSize() > room:
			leftOut = true
		default:
			room -= file.GetSize()
			if answer.Files[name], err = persist(ctx, h, h.content, file); err != nil {
				return err
			}
		}
	}
	if leftOut {
		answer.Message = strings.TrimPrefix(fmt.Sprintf("%s; some of fetch_files are left out: a reply holds %d MiB of files, among the first 1,000 written",
			answer.Message, maxFetchedBytes>>20), "; ")
	}
	return nil
}

// content is never nil, which would be null in a reply.
func (h *handler) content(ctx context.Context, file *sandqv1.OutputFile, _ ...grpc.CallOption) ([]byte, error) {
	data := make([]byte, 0, file.GetSize())
	if int64(len(file.GetData())) == file.GetSize() {
		return append(data, file.GetData()...), nil
	}
	stream, err := h.api.DownloadFile(ctx, &sandqv1.DownloadFileRequest{Id: file.GetFileId()})
	for err == nil {
		var chunk *sandqv1.FileChunk
		chunk, err = stream.Recv()
		data = append(data, chunk.GetData()...)
	}
	if errors.Is(err, io.EOF) {
		return data, nil
	}
	return nil, err
}
