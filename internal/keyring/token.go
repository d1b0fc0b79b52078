package keyring

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"

	"github.com/google/uuid"
)

const (
	idSize    = len(uuid.UUID{})
	claimSize = idSize + 4
)

// Token makes the token of one attempt. It has no expiry: whoever accepts it checks that the
// attempt is still the execution's current one.
func (k *Keyring) Token(execution uuid.UUID, attempt int32) string {
	claim := binary.BigEndian.AppendUint32(execution[:], uint32(attempt))
	mac := hmac.New(sha256.New, k.AttemptToken)
	mac.Write(claim)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(claim))
}

// OpenToken tells which attempt a token was made for, if this keyring made it.
func (k *Keyring) OpenToken(token string) (execution uuid.UUID, attempt int32, ok bool) {
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(raw) < claimSize {
		return uuid.Nil, 0, false
	}
	execution, attempt = uuid.UUID(raw), int32(binary.BigEndian.Uint32(raw[idSize:]))
	return execution, attempt, hmac.Equal([]byte(token), []byte(k.Token(execution, attempt)))
}
