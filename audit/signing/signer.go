// Package signing owns all that an installation signs with its Ed25519 key: seals, bundles, and the
// handover from one key to the next. Each is a C2SP signed note whose first line tells which it is,
// so none can pass for another. A seal is a C2SP checkpoint.
package signing

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const (
	bundleTitle   = "sandq bundle v1\n"
	handoverTitle = "sandq handover v1\n"
)

// A Seal states what a log was at one size.
type Seal struct {
	Log string
	// Epoch is empty until the database is first restored from a backup. Later ones sort later.
	Epoch string
	Head  tlog.Tree
}

// text has the origin NAME/LOG or NAME/LOG/EPOCH. To a witness that knows only checkpoints, a
// restored log is thus a new one, and no origin ever has two histories.
func (s Seal) text(name string) string {
	origin := strings.TrimSuffix(name+"/"+s.Log+"/"+s.Epoch, "/")
	return origin + "\n" + strconv.FormatInt(s.Head.N, 10) + "\n" + s.Head.Hash.String() + "\n"
}

func bundleText(digest []byte) string {
	return bundleTitle + base64.StdEncoding.EncodeToString(digest) + "\n"
}

// A Signer holds a private key.
type Signer struct {
	signer note.Signer
	key    string
}

// NewSigner makes the key of a seed. It is named for its installation, as all the later ones will be.
func NewSigner(installation [6]byte, seed [ed25519.SeedSize]byte) *Signer {
	// These fail only for a seed that is short, or a name with a space or a plus.
	private, public, _ := note.GenerateKey(bytes.NewReader(seed[:]), fmt.Sprintf("sandq/%x", installation))
	signer, _ := note.NewSigner(private)
	return &Signer{signer, public}
}

// Key is the public key, as one word of text.
func (s *Signer) Key() string { return s.key }

// Seal signs a seal.
func (s *Signer) Seal(seal Seal) string { return s.sign(seal.text(s.signer.Name())) }

// Bundle signs the SHA-256 of a bundle.
func (s *Signer) Bundle(digest []byte) string { return s.sign(bundleText(digest)) }

// HandOver tells whoever trusts this key to trust another too.
func (s *Signer) HandOver(key string) string { return s.sign(handoverTitle + key + "\n") }

func (s *Signer) sign(text string) string {
	// It fails only for text with no final newline.
	signed, _ := note.Sign(&note.Note{Text: text}, s.signer)
	return string(signed)
}
