package audit

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// A Digest is the SHA-256 of a value.
type Digest = [sha256.Size]byte

// A Salt is the secret behind one execution's commitments. Once it is deleted they tell nothing,
// even of a value that is easy to guess.
type Salt [32]byte

// An Opening is the secret behind one commitment. Giving it away discloses no other field.
type Opening [sha256.Size]byte

// A Commitment stands in an entry for a value that must remain erasable. That of an empty value is
// zero, and is left out.
type Commitment [sha256.Size]byte

var emptyDigest = sha256.Sum256(nil)

// NewSalt draws a random salt.
func NewSalt() (s Salt) {
	rand.Read(s[:])
	return s
}

// Opening derives the secret of a field, which is named as in the entry's JSON.
func (s Salt) Opening(field string) Opening {
	return sha256.Sum256(append(s[:], field...))
}

// Commit commits to a value by its digest, so that a large one need not be read.
func (o Opening) Commit(value Digest) Commitment {
	if value == emptyDigest {
		return Commitment{}
	}
	return sha256.Sum256(append(o[:], value[:]...))
}

// Text digests a single string.
func Text(value string) Digest {
	return sha256.Sum256([]byte(value))
}

// List digests strings as EncodeList writes them.
func List(items []string) Digest {
	return sha256.Sum256(EncodeList(items))
}

// EncodeList writes strings as netstrings ("3:abc,"), so that no two lists are written alike.
func EncodeList(items []string) (encoded []byte) {
	for _, item := range items {
		encoded = strconv.AppendInt(encoded, int64(len(item)), 10)
		encoded = append(append(append(encoded, ':'), item...), ',')
	}
	return encoded
}

// DecodeList reads what EncodeList wrote.
func DecodeList(encoded string) (items []string, ok bool) {
	for encoded != "" {
		length, rest, _ := strings.Cut(encoded, ":")
		n, err := strconv.Atoi(length)
		if err != nil || n < 0 || n >= len(rest) || rest[n] != ',' {
			return nil, false
		}
		items, encoded = append(items, rest[:n]), rest[n+1:]
	}
	return items, true
}

// MarshalText writes the commitment in unpadded URL-safe base64.
func (c Commitment) MarshalText() ([]byte, error) {
	return base64.RawURLEncoding.AppendEncode(nil, c[:]), nil
}

// UnmarshalText reads what MarshalText wrote.
func (c *Commitment) UnmarshalText(text []byte) error {
	decoded, err := base64.RawURLEncoding.Strict().AppendDecode(nil, text)
	if err != nil || len(decoded) != len(c) {
		return fmt.Errorf("%q is not a commitment", text)
	}
	*c = Commitment(decoded)
	return nil
}
