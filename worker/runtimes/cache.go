package runtimes

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// A Cache is the folder in which a worker keeps images and what Steps have made. It holds nothing
// of any job's. Workers of one user may share it. If empty, it is the usual one for this user.
type Cache string

// folder makes a part of the cache, which nobody else may enter.
func (c Cache) folder(name string) (string, error) {
	top, err := string(c), error(nil)
	if top == "" {
		top, err = usualCache()
	}
	if err == nil {
		top, err = filepath.Abs(top)
	}
	folder := filepath.Join(top, name)
	if err == nil {
		err = cmp.Or(ownFolderAt(top), ownFolderAt(folder))
	}
	if err != nil {
		return "", fmt.Errorf("--worker-cache-dir has to be a folder that the worker alone can write: %w", err)
	}
	return folder, nil
}

// Check tells whether the cache can be used.
func (c Cache) Check() error {
	_, err := c.folder("prepared")
	return err
}

func usualCache() (string, error) {
	if os.Geteuid() == 0 {
		return "/var/cache/sandq", nil
	}
	folder, err := os.UserCacheDir()
	return filepath.Join(folder, "sandq"), err
}

// ownFolderAt refuses a folder that another user could change, since jobs run what is in it.
func ownFolderAt(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err == nil && (int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode()&0o022 != 0) {
		return fmt.Errorf("%s is another user's, or others may write to it", path)
	}
	return err
}
