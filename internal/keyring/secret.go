package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
)

// ErrNotSealed refuses a secret that was altered, moved, or sealed with another keyring.
var ErrNotSealed = errors.New("it was not stored under that name with this keyring")

// SealSecret encrypts a value with AES-256-GCM. The result opens only for the same tenant and name, so
// whoever can write to Postgres cannot have it given to another job.
func (k *Keyring) SealSecret(tenant, name, value string) ([]byte, error) {
	aead, err := k.secretCipher()
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, []byte(value), secretPlace(tenant, name)), nil
}

// OpenSecret decrypts what SealSecret made.
func (k *Keyring) OpenSecret(tenant, name string, sealed []byte) (string, error) {
	aead, err := k.secretCipher()
	if err != nil {
		return "", err
	}
	value, err := aead.Open(nil, nil, sealed, secretPlace(tenant, name))
	if err != nil {
		return "", ErrNotSealed
	}
	return string(value), nil
}

func (k *Keyring) secretCipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(k.SecretKey)
	if err != nil {
		return nil, fmt.Errorf("the keyring's key for secrets: %w", err)
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func secretPlace(tenant, name string) []byte { return fmt.Appendf(nil, "%q %q", tenant, name) }
