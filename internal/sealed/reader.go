// Package sealed owns the reading of logs as their seals vouch for them. Whoever controls Postgres
// may have written anything, so nothing comes out of it that does not go back to a signature.
package sealed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sandq-dev/sandq/audit/signing"
	"github.com/sandq-dev/sandq/audit/tree"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
)

// A Damage is a difference between the database and what was sealed, worded for a person.
type Damage string

func (d Damage) Error() string { return string(d) }

// Damagef formats a Damage.
func Damagef(format string, args ...any) error { return Damage(fmt.Sprintf(format, args...)) }

// IsDamage tells damage from a failure to read, which may pass.
func IsDamage(err error) bool {
	_, is := errors.AsType[Damage](err)
	return is || errors.Is(err, tree.ErrDamaged)
}

// A Reader reads one installation's logs. It is safe for concurrent use.
type Reader struct {
	Store  *store.Store
	Keys   *keyring.Keyring
	Signer *signing.Signer
}

// NewReader derives the signing key.
func NewReader(db *store.Store, keys *keyring.Keyring) *Reader {
	return &Reader{Store: db, Keys: keys, Signer: keys.Signer()}
}

// A Chain is all the signing keys that an installation has had.
type Chain struct {
	Trust signing.Trust
	// Handovers lead from the first key to the last.
	Handovers []string
	// Stale says that there is a later key than this server's.
	Stale bool
}

// Chain takes earlier keys from the keyring alone. From the database it takes only those that
// descend from the keyring's own, so a retired key that leaks can bring in no other.
func (r *Reader) Chain(ctx context.Context) (Chain, error) {
	stored, err := r.Store.Handovers(ctx)
	if err != nil {
		return Chain{}, err
	}
	onward, err := signing.NewTrust(r.Signer.Key())
	if err != nil {
		return Chain{}, err
	}
	var chain Chain
	var keys []string
	for _, retired := range r.Keys.Retired {
		keys, chain.Handovers = append(keys, retired.Key), append(chain.Handovers, retired.Handover)
	}
	for _, handover := range stored {
		if slices.Contains(chain.Handovers, handover) {
			continue
		}
		if next := onward.Follow([]string{handover}); len(next.Keys()) > len(onward.Keys()) {
			onward, chain.Handovers, chain.Stale = next, append(chain.Handovers, handover), true
		}
	}
	chain.Trust, err = signing.NewTrust(append(keys, onward.Keys()...)...)
	return chain, err
}

// OpenSeal verifies that a note is a seal of the given log. The empty note is that of an empty log.
func (c Chain) OpenSeal(log, note string) (signing.Seal, error) {
	if note == "" {
		return signing.Seal{Log: log}, nil
	}
	seal, err := c.Trust.OpenSeal(note)
	if err != nil {
		return signing.Seal{}, Damagef("the stored seal is not genuine, or this server's keyring is out of date: %v", err)
	}
	if seal.Log != log {
		return signing.Seal{}, Damage("the stored seal is that of another log")
	}
	return seal, nil
}

// A Log is a log as of one seal.
type Log struct {
	signing.Seal
	Note  string
	Chain Chain
	Tree  *tree.Tree
}

// Open verifies a log's seal, and the edge of its tree. The tree reads further tiles under ctx.
func (r *Reader) Open(ctx context.Context, name, note string) (log *Log, err error) {
	log = &Log{Note: note}
	if log.Chain, err = r.Chain(ctx); err != nil {
		return nil, err
	}
	if log.Seal, err = log.Chain.OpenSeal(name, note); err != nil {
		return nil, err
	}
	if log.Tree, err = tree.Open(log.Head, r.Store.Tiles(ctx, name)); err != nil {
		return nil, err
	}
	return log, nil
}
