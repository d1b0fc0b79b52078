// Package authority owns a fleet's private authority: the keys that sign its TLS certificates and
// its NATS credentials, and the folder of files that it writes for each machine. It uses no network.
package authority

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// The files in a machine's folder. CAFile is also in the authority's own.
const (
	CAFile          = "ca.pem"
	CertFile        = "cert.pem"
	KeyFile         = "key.pem"
	CredentialsFile = "nats.creds" //nolint:gosec // A file's name.
	AccountsFile    = "nats-accounts.conf"

	recordFile = "authority.json"
)

// An Authority is the folder that holds one.
type Authority string

// A record is all that an authority knows.
type record struct {
	// CA is a DER certificate, and CAKey is in PKCS #8.
	CA    []byte `json:"ca"`
	CAKey []byte `json:"ca_key"`
	// These are NATS seeds.
	Operator string `json:"operator"`
	Account  string `json:"account"`
	System   string `json:"system"`
	// OperatorToken is signed once, since a running server refuses a configuration with another.
	OperatorToken string `json:"operator_token"`

	Machines map[string]*machine `json:"machines"`
	// Revoked has the public keys of NATS users.
	Revoked []string `json:"revoked"`
}

type machine struct {
	Worker bool `json:"worker"`
	// Hosts are the names in a server's certificate.
	Hosts []string `json:"hosts,omitempty"`
	// Users has the public key of each NATS user that was made for it and is not revoked.
	Users []string `json:"users"`
}

// Init makes an authority, unless the folder has one.
func (a Authority) Init() (created bool, err error) {
	if err := os.MkdirAll(string(a), 0o700); err != nil {
		return false, err
	}
	err = a.locked(func() error {
		if _, err := os.Stat(a.Path(recordFile)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		r := &record{Machines: map[string]*machine{}}
		if err := errors.Join(r.makeCA(), r.makeOperator()); err != nil {
			return err
		}
		created = true
		// It may well be made inside a checkout.
		if err := errors.Join(a.write([]byte("*\n"), ".gitignore"), a.write(r.caPEM(), CAFile)); err != nil {
			return err
		}
		return a.save(r)
	})
	return created, err
}

// Path is that of a file or folder within the authority's.
func (a Authority) Path(parts ...string) string {
	return filepath.Join(string(a), filepath.Join(parts...))
}

// with gives the record to one command at a time, so that none loses another's machine.
func (a Authority) with(use func(*record) error) error {
	path := a.Path(recordFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no authority: run `sandq credentials init`, or name its folder with --authority", a)
	}
	return a.locked(func() error {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		r := &record{}
		// The decoder's error is dropped because it can quote a key.
		if json.Unmarshal(text, r) != nil || r.Machines == nil {
			return fmt.Errorf("%s is damaged: restore it from your backup", path)
		}
		return use(r)
	})
}

func (a Authority) locked(do func() error) error {
	lock := flock.New(a.Path(".lock"))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("locking %s: %w", a, err)
	}
	return errors.Join(do(), lock.Unlock())
}

func (a Authority) save(r *record) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return a.write(text, recordFile)
}

// write replaces a file at one stroke, with one that only its owner can read.
func (a Authority) write(content []byte, parts ...string) error {
	path := a.Path(parts...)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(draft.Name(), path)
}
