package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// These keep an Outcome well inside a NATS message.
const (
	inlineRoom   = 320 << 10
	maxFiles     = 1000
	maxPathBytes = 256 << 10
)

// outputs gathers what a job produced. Content rides in the Outcome while there is room.
type outputs struct {
	ctx    context.Context
	blobs  Gateway
	spec   *fleetv1.Spec
	room   int64
	access *access

	files     []*fleetv1.File
	truncated bool
}

func (out *outputs) keep(size int64, r io.Reader) (*fleetv1.Content, error) {
	if size > out.room {
		content, err := out.blobs.Write(out.ctx, r)
		if err != nil {
			return nil, fmt.Errorf("storing the job's output: %w", err)
		}
		return content, nil
	}
	out.room -= size
	content := &fleetv1.Content{Inline: make([]byte, size), Size: size}
	_, err := io.ReadFull(r, content.GetInline())
	return content, err
}

func (out *outputs) collect(folder *sandbox.Folder) error {
	// Sparse files and hard links can add up to far more than the job had room to write.
	bytesLeft := folder.Room()
	pathBytesLeft := maxPathBytes
	for file, err := range folder.Written() {
		if err == nil && !out.wanted(file.Path) {
			continue
		}
		if len(out.files) == maxFiles {
			out.truncated = true
			break
		}
		if err != nil || file.Size > bytesLeft || len(file.Path) > pathBytesLeft || !utf8.ValidString(file.Path) {
			out.truncated = true
			continue
		}
		bytesLeft, pathBytesLeft = bytesLeft-file.Size, pathBytesLeft-len(file.Path)
		if err := out.collectFile(folder, file); err != nil {
			return err
		}
	}
	return nil
}

func (out *outputs) collectFile(folder *sandbox.Folder, file sandbox.Written) error {
	opened, err := folder.Open(file)
	if errors.Is(err, fs.ErrPermission) { // The job took that away, and the worker is not root.
		out.truncated = true
		return nil
	}
	if err != nil {
		return err
	}
	content, err := out.keep(file.Size, opened)
	out.files = append(out.files, &fleetv1.File{Path: file.Path, Content: content, Executable: file.Executable})
	return errors.Join(err, opened.Close())
}

func (out *outputs) wanted(path string) bool {
	const cache = "__pycache__"
	cached := slices.Contains(strings.Split(path, "/"), cache)
	return slices.ContainsFunc(out.spec.GetOutputs(), func(glob string) bool {
		return (!cached || strings.Contains(glob, cache)) && doublestar.MatchUnvalidated(glob, path)
	})
}

func (out *outputs) attach(outcome *fleetv1.Outcome, result *sandbox.Result) error {
	stream := func(o sandbox.Output) (*fleetv1.Content, error) {
		return out.keep(int64(len(o.Data)), bytes.NewReader(o.Data))
	}
	var stdoutErr, stderrErr error
	outcome.Stdout, stdoutErr = stream(result.Stdout)
	outcome.Stderr, stderrErr = stream(result.Stderr)
	outcome.StdoutDroppedBytes, outcome.StderrDroppedBytes = result.Stdout.Dropped, result.Stderr.Dropped
	outcome.Files, outcome.FilesTruncated = out.files, out.truncated
	return errors.Join(stdoutErr, stderrErr, out.holdToSchema(outcome, result.Stdout))
}
