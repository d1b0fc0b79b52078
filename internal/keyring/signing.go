package keyring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sandq-dev/sandq/audit/signing"
)

// A RetiredKey is what is kept of an earlier signing key, which is nothing secret.
type RetiredKey struct {
	Key string `json:"key"`
	// Handover is its signed word for the key that followed it.
	Handover string `json:"handover"`
}

// Signer derives the signing key.
func (k *Keyring) Signer() *signing.Signer {
	return signing.NewSigner([6]byte(k.Fingerprint()), [keySize]byte(k.SigningSeed))
}

// Rotate gives the keyring at path a new signing key, once record has succeeded.
//
// The new keyring waits in a file beside the old one, and a rotation that was interrupted takes it
// up again. So record may be called with the same keyring twice, and never records a key that is lost.
func Rotate(path string, record func(next *Keyring) error) (*Keyring, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, fmt.Errorf("finding the keyring: %w", err)
	}
	current, err := Load(path)
	if err != nil {
		return nil, err
	}
	waiting := path + ".next"
	if err := current.saveSuccessor(waiting); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("writing the new keyring: %w", err)
	}
	next, err := Load(waiting)
	if err != nil {
		return nil, err
	}
	if len(next.Retired) != len(current.Retired)+1 || !slices.Equal(next.Retired[:len(current.Retired)], current.Retired) ||
		!slices.Equal(next.AuditMAC, current.AuditMAC) {
		return nil, fmt.Errorf("%s is left from a rotation of another keyring: remove it, and try again", waiting)
	}
	if err := copyAccess(path, waiting); err != nil {
		return nil, fmt.Errorf("writing the new keyring: %w", err)
	}
	if err := record(next); err != nil {
		return nil, err
	}
	if err := errors.Join(os.Rename(waiting, path), syncFolder(path)); err != nil {
		return nil, fmt.Errorf("replacing the keyring: %w; run this again to finish", err)
	}
	return next, nil
}

func (k *Keyring) saveSuccessor(path string) error {
	next := *k
	next.SigningSeed = random()
	retiring := k.Signer()
	next.Retired = append(slices.Clip(k.Retired), RetiredKey{retiring.Key(), retiring.HandOver(next.Signer().Key())})
	return next.save(path)
}
