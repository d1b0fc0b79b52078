// Package install owns the setting up of an installation: its schema, its keyring and its first
// tenant. Each step is skipped if it has been done, so an interrupted set-up can be run again.
package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sandq-dev/sandq/gateway"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
)

// An Installation is one that is ready to serve. Its Store is the caller's to close.
type Installation struct {
	Store *store.Store
	Keys  *keyring.Keyring
	// AdminKey has every role. It is empty unless this call created the first tenant.
	AdminKey string
}

// Ensure does what is left to do for a database and a keyring file. It never replaces a key.
func Ensure(ctx context.Context, databaseURL, keyringPath, tenant string) (Installation, error) {
	if err := store.Migrate(ctx, databaseURL); err != nil {
		return Installation{}, err
	}
	keys, err := keyring.Load(keyringPath)
	if errors.Is(err, fs.ErrNotExist) {
		keys, err = createKeyring(ctx, databaseURL, keyringPath)
	}
	if err != nil {
		return Installation{}, err
	}
	db, err := store.Open(ctx, databaseURL, keys)
	if err != nil {
		return Installation{}, err
	}
	secret, err := gateway.Bootstrap(ctx, db, tenant)
	if err != nil && !errors.Is(err, store.ErrExists) {
		db.Close()
		return Installation{}, err
	}
	return Installation{Store: db, Keys: keys, AdminKey: secret}, nil
}

func createKeyring(ctx context.Context, databaseURL, path string) (*keyring.Keyring, error) {
	taken, err := store.HasKeyring(ctx, databaseURL)
	if err != nil {
		return nil, err
	}
	if taken {
		return nil, fmt.Errorf("this database already has a keyring, but there is none at %s: copy it there from another server or from your backup", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("creating the keyring's folder: %w", err)
	}
	return keyring.Create(path)
}
