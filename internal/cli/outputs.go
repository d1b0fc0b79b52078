package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

func saveFlag(cmd *cobra.Command) *string {
	dir := cmd.Flags().StringP("save", "o", "", "save the files that the job wrote in this `FOLDER`")
	cobra.CheckErr(cmd.MarkFlagDirname("save"))
	return dir
}

// deliverFiles saves the files that a job wrote in dir, or without one says that they exist.
func (s *session) deliverFiles(ctx context.Context, execution *sandqv1.Execution, dir string) error {
	files := execution.Result.GetFiles()
	if execution.Result.GetFilesTruncated() {
		s.note("the job wrote more files than can be returned, and some are left out")
	}
	if len(files) == 0 {
		return nil
	}
	if dir != "" {
		return s.saveFiles(ctx, files, dir)
	}
	if !s.json {
		s.note("the job wrote %s; to save: sandq get %s --save FOLDER", someNames(files), execution.Id)
	}
	return nil
}

func someNames(files []*sandqv1.OutputFile) string {
	var names []string
	for _, file := range files[:min(len(files), 3)] {
		names = append(names, render.VisibleLine(file.Path))
	}
	if more := len(files) - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// saveFiles goes through an os.Root, because untrusted code chose the names: neither they nor a
// link already in the folder can lead out of it.
func (s *session) saveFiles(ctx context.Context, files []*sandqv1.OutputFile, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil { //nolint:gosec // The umask decides, as for mkdir.
		return fmt.Errorf("--save: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("--save: %w", err)
	}
	defer root.Close()
	var errs []error
	for _, file := range files {
		if err := s.saveFile(ctx, root, file); err != nil {
			errs = append(errs, fmt.Errorf("saving %s: %w", render.VisibleLine(file.Path), err))
		}
	}
	return errors.Join(errs...)
}

func (s *session) saveFile(ctx context.Context, root *os.Root, file *sandqv1.OutputFile) error {
	name, err := filepath.Localize(file.Path)
	if err != nil {
		return err
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	if int64(len(file.Data)) == file.Size {
		err = root.WriteFile(name, file.Data, 0o666)
	} else {
		err = s.downloadTo(ctx, file.FileId, root, name)
	}
	if err != nil || !file.Executable {
		return err
	}
	info, err := root.Stat(name)
	if err != nil {
		return err
	}
	// Whoever the umask lets read it may run it.
	return root.Chmod(name, info.Mode().Perm()|info.Mode()&0o444>>2)
}
