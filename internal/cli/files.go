package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

func filesCommand() *cobra.Command {
	return group("files", "Store files for jobs, and fetch the ones they wrote",
		connected(&cobra.Command{
			Use: "upload FILE|-", Short: "Store a file, and print the id that `run --file-id` takes", Args: arguments(1),
		}, upload),
		connected(&cobra.Command{
			Use: "download ID FILE|-", Short: "Fetch an uploaded file, or one that a job wrote", Args: arguments(2),
		}, download),
		deleteFileCommand())
}

func upload(ctx context.Context, s *session, args []string) error {
	content, err := s.open(args[0])
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := s.Upload(ctx, content)
	if err != nil {
		return err
	}
	if s.json {
		return s.printJSON(file)
	}
	_, err = fmt.Fprintln(s.stdout, file.Id)
	return err
}

func download(ctx context.Context, s *session, args []string) error {
	id, path := args[0], args[1]
	if path == "-" {
		return s.Download(ctx, id, s.stdout)
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		// A link, a pipe or a device such as /dev/null is written to, not replaced.
		target, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return err
		}
		return errors.Join(s.Download(ctx, id, target), target.Close())
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return s.downloadTo(ctx, id, root, filepath.Base(path))
}

// downloadTo gives the file its name only once it is whole.
func (s *session) downloadTo(ctx context.Context, id string, root *os.Root, name string) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	partial := filepath.Join(filepath.Dir(name), ".sandq-"+rand.Text())
	file, err := root.Create(partial)
	if err != nil {
		return err
	}
	if err = errors.Join(s.Download(ctx, id, file), file.Close()); err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil && ctx.Err() != nil {
		err = interrupted
	}
	return errors.Join(err, root.RemoveAll(partial))
}
