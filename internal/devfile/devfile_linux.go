package devfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// sudoDir holds the files of servers started through sudo. Only root can write in it or above it,
// so there is no link to follow, as there could be in the user's home.
const sudoDir = "/run/sandq-dev"

// Publish lets this user's CLI find the server, until withdraw is called or the process ends.
// Under sudo, the user is the one who ran sudo. A server that only lasts for one command should
// not be published, or it would draw the calls meant for a lasting one.
func Publish(server Server) (withdraw func() error, err error) {
	at, err := ownShelf()
	if uid, sudo := user(); sudo {
		at, err = shelf{sudoDir, uid}, makeSudoDir()
	}
	if err == nil {
		withdraw, err = at.publish(server)
	}
	if err != nil {
		return nil, fmt.Errorf("publishing the address for the CLI: %w", err)
	}
	return withdraw, nil
}

// Find returns the server that this user started last, of those still running.
func Find() (Server, error) {
	uid, _ := user()
	shelves := []shelf{{sudoDir, uid}}
	if own, err := ownShelf(); err == nil {
		shelves = append(shelves, own)
	}
	return find(shelves...)
}

func user() (uid int, sudo bool) {
	if uid, err := strconv.Atoi(os.Getenv("SUDO_UID")); err == nil && os.Geteuid() == 0 {
		return uid, true
	}
	return os.Geteuid(), false
}

func makeSudoDir() error {
	if err := os.MkdirAll(sudoDir, 0o700); err != nil {
		return err
	}
	return os.Chmod(sudoDir, 0o755) //nolint:gosec // Each user must get to their own file, whatever root's umask.
}

// A shelf is a folder, and the user whose files in it count.
type shelf struct {
	dir string
	uid int
}

func ownShelf() (shelf, error) {
	cache, err := os.UserCacheDir()
	return shelf{filepath.Join(cache, "sandq", "dev"), os.Geteuid()}, err
}

func (s shelf) publish(server Server) (withdraw func() error, err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	for _, path := range s.paths() {
		if _, err := read(path); errors.Is(err, ErrStale) {
			_ = os.Remove(path)
		}
	}
	file, err := os.CreateTemp(s.dir, "new-")
	if err != nil {
		return nil, err
	}
	// The name sorts by age, and appears only once the file is whole and locked.
	path := filepath.Join(s.dir, fmt.Sprintf("%020d-%d.json", time.Now().UnixNano(), s.uid))
	err = errors.Join(
		json.NewEncoder(file).Encode(server), //nolint:gosec // Handing over the key is the purpose.
		syscall.Flock(int(file.Fd()), syscall.LOCK_EX),
		file.Chown(s.uid, -1))
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(file.Name()), file.Close())
	}
	return func() error { return errors.Join(os.RemoveAll(path), file.Close()) }, nil
}

func (s shelf) paths() []string {
	var paths []string
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), fmt.Sprintf("-%d.json", s.uid)) {
			paths = append(paths, filepath.Join(s.dir, entry.Name()))
		}
	}
	return paths
}

func find(shelves ...shelf) (Server, error) {
	var paths []string
	for _, s := range shelves {
		paths = append(paths, s.paths()...)
	}
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(filepath.Base(b), filepath.Base(a)) })
	missing := ErrNone
	for _, path := range paths {
		switch server, err := read(path); {
		case errors.Is(err, ErrStale):
			missing = ErrStale
		case !errors.Is(err, os.ErrNotExist):
			return server, err
		}
	}
	return Server{}, missing
}

func read(path string) (Server, error) {
	file, err := os.Open(path)
	if err != nil {
		return Server{}, err
	}
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		return Server{}, ErrStale
	}
	var server Server
	if err := json.NewDecoder(file).Decode(&server); err != nil {
		return Server{}, fmt.Errorf("reading %s: %w", path, err)
	}
	return server, nil
}
