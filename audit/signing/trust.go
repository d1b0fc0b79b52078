package signing

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A Trust is the public keys whose signatures count.
type Trust struct {
	keys      []string
	verifiers []note.Verifier
}

// NewTrust takes public keys as Signer.Key gives them.
func NewTrust(keys ...string) (Trust, error) {
	var t Trust
	for _, key := range keys {
		if err := t.add(key); err != nil {
			// The text is not quoted, since it may be a secret that was given by mistake.
			return Trust{}, errors.New("that is not a public key as `sandq audit public-key` prints one")
		}
	}
	return t, nil
}

func (t *Trust) add(key string) error {
	if slices.Contains(t.keys, key) {
		return nil
	}
	verifier, err := note.NewVerifier(key)
	if err == nil {
		t.keys, t.verifiers = append(slices.Clip(t.keys), key), append(slices.Clip(t.verifiers), verifier)
	}
	return err
}

// Keys lists the keys, in the order in which they came to be trusted.
func (t Trust) Keys() []string { return t.keys }

// Follow adds each key that a trusted one has handed over to, given handovers oldest first. Trust
// never runs backwards, so whoever holds only a new key is safe from an old one that has leaked.
func (t Trust) Follow(handovers []string) Trust {
	for _, handover := range handovers {
		if signed, err := t.open(handover); err == nil {
			if key, ok := strings.CutPrefix(signed.Text, handoverTitle); ok {
				_ = t.add(strings.TrimSuffix(key, "\n")) // What is not a key adds nothing.
			}
		}
	}
	return t
}

// An UnknownKeyError means that a note was signed, if at all, by a key that is not trusted.
type UnknownKeyError struct {
	// ID is how that key begins.
	ID string
}

func (e *UnknownKeyError) Error() string {
	return fmt.Sprintf("it is signed with the key %s+…, which is not a trusted key or a successor of one", e.ID)
}

func (t Trust) open(text string) (*note.Note, error) {
	signed, err := note.Open([]byte(text), note.VerifierList(t.verifiers...))
	if unknown, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		by := unknown.Note.UnverifiedSigs[0]
		return nil, &UnknownKeyError{fmt.Sprintf("%s+%08x", by.Name, by.Hash)}
	}
	if err != nil {
		return nil, errors.New("its signature is not valid")
	}
	return signed, nil
}

// OpenSeal verifies a seal. It is for the caller to see that the log is the one it expects.
func (t Trust) OpenSeal(text string) (Seal, error) {
	signed, err := t.open(text)
	if err != nil {
		return Seal{}, err
	}
	var seal Seal
	name := signed.Sigs[0].Name
	if lines := strings.Split(signed.Text, "\n"); len(lines) == 4 {
		// What does not parse comes out differently when it is written again.
		seal.Log, seal.Epoch, _ = strings.Cut(strings.TrimPrefix(lines[0], name+"/"), "/")
		seal.Head.N, _ = strconv.ParseInt(lines[1], 10, 63)
		seal.Head.Hash, _ = tlog.ParseHash(lines[2])
	}
	if seal.text(name) != signed.Text || seal.Head.N <= 0 {
		return Seal{}, errors.New("it is signed, but is not a seal")
	}
	return seal, nil
}

// CheckBundle verifies the signature of the bundle with a given SHA-256.
func (t Trust) CheckBundle(text string, digest []byte) error {
	signed, err := t.open(text)
	if err != nil {
		return err
	}
	// A note may carry further signatures, or spell one in several ways. Nothing else vouches for
	// these bytes, so they may not.
	by := signed.Sigs[0]
	if text != bundleText(digest)+"\n— "+by.Name+" "+by.Base64+"\n" || !canonical(by.Base64) {
		return errors.New("it is the signature of other contents")
	}
	return nil
}

func canonical(encoded string) bool {
	_, err := base64.StdEncoding.Strict().DecodeString(encoded)
	return err == nil
}
