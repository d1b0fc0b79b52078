package keyring

import (
	"errors"
	"os"
	"syscall"
)

// copyAccess lets whoever can read one file read another. Root may rotate a service user's keyring.
func copyAccess(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return errors.Join(os.Chown(to, int(owner.Uid), int(owner.Gid)), os.Chmod(to, info.Mode()))
}
