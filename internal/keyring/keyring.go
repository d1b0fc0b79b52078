// Package keyring owns the service's own keys, which are kept in a file so that whoever controls
// Postgres does not have them, and the tokens that let a worker move one attempt's content.
package keyring

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const keySize = ed25519.SeedSize

// A Keyring is shared by every gateway and scheduler of an installation. Workers have none.
type Keyring struct {
	// AuditMAC authenticates audit entries.
	AuditMAC []byte `json:"audit_mac"`
	// AttemptToken authenticates attempt tokens.
	AttemptToken []byte `json:"attempt_token"`
	// SecretKey encrypts tenants' secrets.
	SecretKey []byte `json:"secret_key"`
	// SigningSeed is the seed of the Ed25519 key that signs seals and bundles.
	SigningSeed []byte `json:"signing_seed"`
	// Retired are the signing keys before it, oldest first.
	Retired []RetiredKey `json:"retired_keys,omitempty"`
}

// New draws a keyring without saving it.
func New() *Keyring {
	return &Keyring{AuditMAC: random(), AttemptToken: random(), SecretKey: random(), SigningSeed: random()}
}

func random() []byte {
	key := make([]byte, keySize)
	rand.Read(key)
	return key
}

// Create draws a keyring and saves it for its owner's eyes only. The file appears whole or not at
// all. One that is already there is kept, and the error is fs.ErrExist.
func Create(path string) (*Keyring, error) {
	k := New()
	if err := k.save(path); err != nil {
		return nil, fmt.Errorf("creating the keyring %s: %w", path, err)
	}
	return k, nil
}

func (k *Keyring) save(path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".keyring-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(k), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces.
	if err := os.Link(draft.Name(), path); err != nil {
		return err
	}
	return syncFolder(path)
}

func syncFolder(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Load reads the keyring that Create saved. If there is none, the error is fs.ErrNotExist.
func Load(path string) (*Keyring, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf(`reading the keyring that "sandq init" writes: %w`, err)
	}
	var k Keyring
	// The decoder's error is dropped because it can quote a key.
	if json.Unmarshal(data, &k) != nil ||
		len(k.AuditMAC) != keySize || len(k.AttemptToken) != keySize || len(k.SecretKey) != keySize || len(k.SigningSeed) != keySize {
		return nil, fmt.Errorf("%s is not a whole keyring: restore it from your backup", path)
	}
	return &k, nil
}

// Fingerprint tells keyrings apart without disclosing them.
func (k *Keyring) Fingerprint() []byte {
	sum := sha256.Sum256(append([]byte("sandq keyring "), k.AuditMAC...))
	return sum[:]
}
