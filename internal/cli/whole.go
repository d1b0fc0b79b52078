package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sandq-dev/sandq/internal/holdback"
)

// writeWhole gives path what write writes, or leaves it as it was. The file is its owner's alone.
// A path of "" or "-" is standard output. There, and in a pipe or device, what is cut short stops
// inside a record.
func (s *session) writeWhole(path string, write func(io.Writer) error) error {
	if isStdout(path) {
		return writeHeldBack(s.stdout, write)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(writeHeldBack(device, write), device.Close())
	}
	return replaceFile(path, write)
}

func isStdout(path string) bool { return path == "" || path == "-" }

func writeHeldBack(to io.Writer, write func(io.Writer) error) error {
	w := &holdback.Writer{To: to}
	if err := write(w); err != nil {
		return err
	}
	return w.Finish()
}

func replaceFile(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(file.Name())
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
