package console

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// signInLife is how long a sign-in lasts, and a link that has not been used.
const signInLife = 12 * time.Hour

// SignIns is where all gateways keep sign-ins. One that is unknown or has expired gives nil.
type SignIns interface {
	AddSignIn(ctx context.Context, id, sealedKey []byte, life time.Duration) error
	SignIn(ctx context.Context, id []byte) (sealedKey []byte, err error)
	// TakeSignIn also deletes it.
	TakeSignIn(ctx context.Context, id []byte) (sealedKey []byte, err error)
}

// A token is a random text that only a browser keeps. The API key is stored under one value derived
// from it and encrypted with another, so neither the cookie nor the database holds a usable key.
type token string

// What a token can stand for. A link is no use as a cookie, nor a cookie as a link.
const (
	asCookie = "cookie"
	asLink   = "link"
)

func newToken() token { return token(rand.Text()) }

func (t token) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(t))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func (t token) proof() string { return hex.EncodeToString(t.derive("form")) }

func (t token) cipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(t.derive("seal"))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func issue(ctx context.Context, signIns SignIns, use, key string) (token, error) {
	t := newToken()
	sealer, err := t.cipher()
	if err != nil {
		return "", err
	}
	return t, signIns.AddSignIn(ctx, t.derive(use), sealer.Seal(nil, nil, []byte(key), nil), signInLife)
}

// open gives the key that the token stands for, or "". find is a method of SignIns.
func (t token) open(ctx context.Context, find func(context.Context, []byte) ([]byte, error), use string) (string, error) {
	if t == "" {
		return "", nil
	}
	sealed, err := find(ctx, t.derive(use))
	if sealed == nil {
		return "", err
	}
	sealer, err := t.cipher()
	if err != nil {
		return "", err
	}
	key, err := sealer.Open(nil, nil, sealed, nil)
	return string(key), err
}

// Link makes a path that signs one browser in with a key.
func Link(ctx context.Context, signIns SignIns, key string) (string, error) {
	t, err := issue(ctx, signIns, asLink, key)
	return Root + "sign-in?link=" + string(t), err
}
