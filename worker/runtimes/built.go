package runtimes

import (
	"errors"
	"io"
	"strings"

	"github.com/sandq-dev/sandq/worker/sandbox"
)

// BuildPlaceholder is an input file that makes the BuildFolder exist.
var BuildPlaceholder = sandbox.File{Path: BuildFolder + "/.keep", Content: sandbox.Bytes(nil)}

// ErrBuildUnreadable tells that what a compiler left is past what can be taken from its folder.
var ErrBuildUnreadable = errors.New("what was built is too large, too deep or unreadable")

// EachBuilt calls take with each regular file that a job left in its BuildFolder.
func EachBuilt(folder *sandbox.Folder, take func(sandbox.Written, io.Reader) error) error {
	// Sparse files and hard links can add up to far more than the job had room to write.
	room := folder.Room()
	for file, err := range folder.Written() {
		if !strings.HasPrefix(file.Path+"/", BuildFolder+"/") {
			continue
		}
		if room -= file.Size; err != nil || room < 0 || file.Path == BuildFolder {
			return ErrBuildUnreadable
		}
		content, err := folder.Open(file)
		if err != nil {
			return errors.Join(ErrBuildUnreadable, err)
		}
		if err := errors.Join(take(file, content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}
