package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// An image in the cache is the folder sha256/HEX-ARCH, which holds these.
const (
	rootName = "root"
	envName  = "env.json"
)

// A filler unpacks an image into the empty folder root, and returns its environment.
type filler func(root, scratch string) (env []string, err error)

// cached returns the image that has this digest, calling fill if nobody has yet.
func cached(ctx context.Context, cacheDir, digest string, fill filler) (Image, error) {
	algorithm, hex, _ := strings.Cut(digest, ":")
	folder, err := filepath.Abs(filepath.Join(cacheDir, algorithm))
	if err != nil {
		return Image{}, err
	}
	if err := makePrivate(folder); err != nil {
		return Image{}, err
	}
	// An index has one digest for all its platforms.
	home := filepath.Join(folder, hex+"-"+runtime.GOARCH)
	lock := flock.New(home + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return Image{}, fmt.Errorf("waiting for %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	if _, err := os.Lstat(home); errors.Is(err, fs.ErrNotExist) {
		if err := publish(home, fill); err != nil {
			return Image{}, err
		}
	}
	image := Image{Root: filepath.Join(home, rootName), Digest: digest}
	env, err := os.ReadFile(filepath.Join(home, envName))
	if err == nil {
		_, err = os.Stat(image.Root)
	}
	if err == nil {
		err = json.Unmarshal(env, &image.Env)
	}
	if err != nil {
		return Image{}, fmt.Errorf("the cached copy is damaged; remove %s: %w", home, err)
	}
	return image, nil
}

// makePrivate refuses a folder in which somebody else could have read an image, or planted one.
func makePrivate(folder string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	info, err := os.Lstat(folder)
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s must be a folder of this user's with mode 0700: remove it, or choose another cache folder", folder)
	}
	return nil
}

// publish makes home appear whole or not at all, even if the power fails.
func publish(home string, fill filler) (err error) {
	partial := home + ".partial"
	if err := os.RemoveAll(partial); err != nil { // A worker that was killed leaves it.
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(partial)) }()
	root, scratch := filepath.Join(partial, rootName), filepath.Join(partial, "scratch")
	if err := errors.Join(os.MkdirAll(root, 0o700), os.Mkdir(scratch, 0o700)); err != nil {
		return err
	}
	env, err := fill(root, scratch)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(env)
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(scratch), os.WriteFile(filepath.Join(partial, envName), encoded, 0o600)); err != nil {
		return err
	}
	folder, err := os.Open(partial)
	if err != nil {
		return err
	}
	defer folder.Close()
	// One flush of the file system costs far less than one for each of an image's files.
	if err := unix.Syncfs(int(folder.Fd())); err != nil {
		return fmt.Errorf("flushing %s: %w", partial, err)
	}
	return os.Rename(partial, home)
}
