package cli

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

// inlineBytes is how much of a job's files travels inside it. The rest is uploaded as a stream.
const inlineBytes = 4 << 20

// maxFiles is the API's limit, checked here so that a huge folder is refused before it is uploaded.
const maxFiles = 1000

// A program is a job's code, as a file.
type program struct {
	// name is what it is called in the job's folder.
	name string
	// local is nil unless it was read from a file.
	local fs.FileInfo
}

// inputFiles gathers what --file and --file-id name.
func inputFiles(ctx context.Context, s *session, own program, specs []string, ids pairs) ([]*sandqv1.InputFile, error) {
	in := inputs{session: s, program: own, room: inlineBytes}
	for _, spec := range specs {
		if err := in.add(ctx, spec); err != nil {
			return nil, fmt.Errorf("--file %s: %w", spec, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		in.files = append(in.files, &sandqv1.InputFile{Path: name, FileId: ids[name]})
	}
	return in.files, nil
}

type inputs struct {
	session *session
	program program
	files   []*sandqv1.InputFile
	room    int64
}

// placement reads [NAME=]PATH. A path below the current folder keeps its form, so that a program
// finds the file where it would if it were run here.
func placement(spec string) (name, local string) {
	if _, err := os.Stat(spec); err != nil {
		if name, local, ok := strings.Cut(spec, "="); ok {
			return name, local
		}
	}
	if filepath.IsLocal(spec) {
		return filepath.ToSlash(filepath.Clean(spec)), spec
	}
	return filepath.Base(spec), spec
}

func (in *inputs) add(ctx context.Context, spec string) error {
	name, local := placement(spec)
	if info, err := os.Stat(local); err != nil || !info.IsDir() {
		return in.addFile(ctx, name, local)
	}
	return fs.WalkDir(os.DirFS(local), ".", func(below string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case !entry.Type().IsRegular():
			// A link could lead to a file that the user never meant to hand to the program.
			in.session.note("leaving out %s, which is not a regular file", render.VisibleLine(filepath.Join(local, below)))
			return nil
		}
		return in.addFile(ctx, path.Join(name, below), filepath.Join(local, below))
	})
}

func (in *inputs) addFile(ctx context.Context, name, local string) error {
	if path.Clean(name) == in.program.name {
		if info, err := os.Stat(local); err == nil && os.SameFile(info, in.program.local) {
			return nil
		}
		return fmt.Errorf("%s is the name that the program itself has in the job's folder, so %s cannot have it: "+
			"rename that file, or put it elsewhere with --file NAME=PATH", in.program.name, local)
	}
	if len(in.files) == maxFiles {
		return fmt.Errorf("a job takes at most %d files: pack them into an archive", maxFiles)
	}
	if notUTF8(name) {
		return fmt.Errorf("the name %s is not UTF-8: give another as NAME=PATH", name)
	}
	content, err := os.Open(local)
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	file := &sandqv1.InputFile{Path: name, Executable: info.Mode()&0o100 != 0}
	in.files = append(in.files, file)
	if info.Mode().IsRegular() && info.Size() <= in.room {
		file.Data, err = io.ReadAll(content)
		in.room -= int64(len(file.Data))
		return err
	}
	stored, err := in.session.Upload(ctx, content)
	file.FileId = stored.GetId()
	return err
}
