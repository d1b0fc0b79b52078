package store

import (
	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
)

// An Actor is who asks for a change.
type Actor struct {
	Tenant    string
	Principal string
	Key       uuid.UUID
	Address   string
}

// A Scope is whose things a call may touch. What lies outside it is ErrNotFound.
type Scope struct {
	Tenant string
	// Principal is empty for all of the tenant's.
	Principal string
}

// Own is the scope of what the actor itself made.
func (a Actor) Own() Scope {
	return Scope{Tenant: a.Tenant, Principal: a.Principal}
}

func (a Actor) salted(salt audit.Salt) audit.Actor {
	return audit.Actor{Principal: a.Principal, Key: a.Key, Address: salt.Opening("address").Commit(audit.Text(a.Address))}
}

// actor names a in entries of a tenant's log, and stores what opens its address. A submitter needs
// none of this, since its execution's row holds the salt and the address.
func (t *tx) actor(log string, a Actor) audit.Actor {
	by := audit.Actor{Principal: a.Principal, Key: a.Key, Address: t.conceal(log, "address", a.Address)}
	if a.Tenant != log {
		by.Tenant = a.Tenant
	}
	return by
}

// conceal commits to text that belongs to no execution, and stores it with what opens it.
func (t *tx) conceal(log, member, text string) audit.Commitment {
	salt := audit.NewSalt()
	commitment := salt.Opening(member).Commit(audit.Text(text))
	if text != "" {
		t.queue(`INSERT INTO audit_addresses (commitment, tenant, salt, address) VALUES ($1, $2, $3, $4)`,
			commitment[:], log, salt[:], text)
	}
	return commitment
}
