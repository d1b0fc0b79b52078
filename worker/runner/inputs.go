package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
	"github.com/sandq-dev/sandq/worker/sandbox/disk"
)

var errFetching = errors.New("fetching the job's input")

// inputs gives a job its content, from wherever that is.
type inputs struct {
	ctx   context.Context
	blobs Gateway
	// holdIn, if set, is a folder on whose disk stored content is held once it has been fetched.
	holdIn string
	held   *os.File
	// offsets tell where in held each digest's content starts.
	offsets map[string]int64
}

func (in *inputs) content(content *fleetv1.Content) sandbox.Content {
	return sandbox.Content{Size: content.GetSize(), Write: func(w io.Writer) error {
		switch {
		case content.GetDigest() == nil:
			_, err := w.Write(content.GetInline())
			return err
		case in.holdIn == "":
			return in.fetch(content, w)
		}
		offset, err := in.hold(content)
		if err == nil {
			_, err = io.Copy(w, io.NewSectionReader(in.held, offset, content.GetSize()))
		}
		return err
	}}
}

func (in *inputs) fetch(content *fleetv1.Content, w io.Writer) error {
	if err := in.blobs.Read(in.ctx, content.GetDigest(), w); err != nil {
		return fmt.Errorf("%w: %w", errFetching, err)
	}
	return nil
}

func (in *inputs) hold(content *fleetv1.Content) (offset int64, err error) {
	if offset, found := in.offsets[string(content.GetDigest())]; found {
		return offset, nil
	}
	if in.held == nil {
		if in.held, err = disk.Nameless(in.holdIn); err != nil {
			return 0, err
		}
		in.offsets = map[string]int64{}
	}
	if offset, err = in.held.Seek(0, io.SeekEnd); err != nil {
		return 0, err
	}
	if err := in.fetch(content, in.held); err != nil {
		return 0, err
	}
	in.offsets[string(content.GetDigest())] = offset
	return offset, nil
}

func (in *inputs) close() {
	if in.held != nil {
		_ = in.held.Close() // Nothing in it is wanted.
	}
}

func (in *inputs) files(name string, src source) []sandbox.File {
	return append([]sandbox.File{{Path: name, Content: in.content(src.code)}}, in.beside(src.files)...)
}

func (in *inputs) beside(given []*fleetv1.File) (files []sandbox.File) {
	for _, file := range given {
		files = append(files, sandbox.File{Path: file.GetPath(), Executable: file.GetExecutable(), Content: in.content(file.GetContent())})
	}
	return files
}

// maxScanned is the most source that is read to choose a warm profile. A job with more starts cold,
// which beside compiling so much costs it little.
const maxScanned = 1 << 20

// traits gives those that take no reading.
func (src source) traits() runtimes.Traits {
	traits := runtimes.Traits{Env: src.env, CPUs: int(src.limits.GetCpus()), MemoryMB: int(src.limits.GetMemoryMb())}
	for _, file := range src.files {
		traits.Paths = append(traits.Paths, file.GetPath())
	}
	return traits
}

func (in *inputs) traits(src source) (runtimes.Traits, error) {
	traits, sources := src.traits(), []*fleetv1.Content{src.code}
	for _, file := range src.files {
		if strings.HasSuffix(file.GetPath(), ".py") {
			sources = append(sources, file.GetContent())
		}
	}
	var text bytes.Buffer
	for _, source := range sources {
		if traits.Unread = int64(text.Len())+source.GetSize() > maxScanned; traits.Unread {
			break
		}
		if err := in.content(source).Write(&text); err != nil {
			return traits, err
		}
		text.WriteByte('\n')
	}
	traits.Source = text.String()
	return traits, nil
}
