package cli

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A bookmark stands for a batch whose results have not all been printed. It is an empty file,
// named by the input's key and the batch's request id, and made before the batch is: so at whatever
// moment a run is killed, the next one asks for the same batch.
//
// A run holds the lock on its bookmark. Another run of the same input at the same time therefore
// gets a batch of its own, as it would afterwards. A nil bookmark remembers nothing.
type bookmark struct{ lock *flock.Flock }

// bookmarkKey tells a server by when the tenant was created on it, not by its address. That holds
// through any gateway and on any port, and changes if the server's data is wiped.
func bookmarkKey(caller *sandqv1.Caller, input []byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %x", caller.Tenant.GetName(),
		caller.Tenant.GetCreateTime().AsTime().UnixMicro(), caller.Principal.GetName(), input))
	return hex.EncodeToString(sum[:16])
}

// claimBookmark takes a bookmark that an interrupted run left, or makes one.
func claimBookmark(key string) (*bookmark, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(cache, "sandq", "batches")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), key) {
				continue
			}
			if mark, err := lockBookmark(filepath.Join(dir, entry.Name())); mark != nil || err != nil {
				return mark, err
			}
		}
		// Another run may take the new one first, so it is claimed like any other.
		if err := createDurably(filepath.Join(dir, key+"-"+rand.Text())); err != nil {
			return nil, err
		}
	}
}

// lockBookmark returns nil if another run holds the bookmark, or has just removed it.
func lockBookmark(path string) (*bookmark, error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDWR))
	locked, err := lock.TryLock()
	if locked {
		if _, err = os.Stat(path); err == nil {
			return &bookmark{lock}, nil
		}
		_ = lock.Unlock()
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return nil, err
}

func createDurably(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (b *bookmark) requestID() string {
	if b == nil {
		return ""
	}
	return filepath.Base(b.lock.Path())
}

// release leaves the bookmark for the next run.
func (b *bookmark) release() {
	if b != nil {
		_ = b.lock.Unlock()
	}
}

// remove makes the next run of this input a new one.
func (b *bookmark) remove() error {
	if b == nil {
		return nil
	}
	// It goes before the lock does, except on Windows, where an open file cannot be removed.
	_ = os.Remove(b.lock.Path())
	b.release()
	return os.RemoveAll(b.lock.Path())
}
