//go:build linux

package devstack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/internal/install"
	"github.com/sandq-dev/sandq/internal/store"
)

// DefaultDataDir is sandq/dev in the user's XDG data home. Under sudo that is root's, even where
// the caller's variables are kept, so that nothing of root's is left in the caller's home.
func DefaultDataDir() (string, error) {
	data, home := os.Getenv("XDG_DATA_HOME"), os.Getenv("HOME")
	if os.Geteuid() == 0 && os.Getenv("SUDO_UID") != "" {
		data, home = "", ""
	}
	if filepath.IsAbs(data) {
		return filepath.Join(data, "sandq", "dev"), nil
	}
	if home == "" {
		account, err := user.Current()
		if err != nil {
			return "", fmt.Errorf("finding a home folder: %w; name a folder with --data-dir", err)
		}
		home = account.HomeDir
	}
	return filepath.Join(home, ".local", "share", "sandq", "dev"), nil
}

// lockFolder creates the data folder, and claims it until the file is closed or the process ends.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("creating the data folder: %w; name another with --data-dir", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the data folder: %w; name another with --data-dir", err)
	}
	err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("another `sandq dev` is using %s: stop it, or give this one its own --data-dir", dir)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// keepKey returns the API key kept at path. If that is missing or revoked it keeps a new one there:
// whoever has the folder has the database, so this gives away nothing.
func keepKey(ctx context.Context, path string, site install.Installation) (string, error) {
	secret := site.AdminKey
	if secret == "" {
		kept, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("reading the API key: %w", err)
		}
		secret = strings.TrimSpace(string(kept))
		if _, err := site.Store.Identity(ctx, store.HashSecret(secret)); !errors.Is(err, store.ErrNotFound) {
			return secret, err
		}
		key, err := site.Store.CreateKey(ctx, store.Actor{Tenant: name}, "admin", nil)
		if err != nil {
			return "", fmt.Errorf("replacing the API key: %w", err)
		}
		secret = key.GetSecret()
	}
	if err := os.WriteFile(path, []byte(secret+"\n"), 0o600); err != nil {
		return "", fmt.Errorf("keeping the API key: %w", err)
	}
	return secret, nil
}
