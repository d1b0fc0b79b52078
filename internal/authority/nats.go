package authority

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/sandq-dev/sandq/internal/bus"
)

// NATS knows only the account, and lets in whomever that has signed for. So a new machine changes
// nothing there. JetStream needs a system account, which is given no user.
const accountsConfig = `# Written by "sandq credentials". It holds no secret.
operator: %q
system_account: %q
resolver: MEMORY
resolver_preload: {
  %[2]s: %[3]q
  %[4]s: %[5]q
}
`

// A revocation covers what was issued up to its time, which must not depend on anyone's clock.
var forGood = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

type identity struct {
	nkeys.KeyPair
	public, seed string
}

func identityOf(pair nkeys.KeyPair, err error) (identity, error) {
	if err != nil {
		return identity{}, fmt.Errorf("reading or making a NATS key: %w", err)
	}
	public, publicErr := pair.PublicKey()
	seed, seedErr := pair.Seed()
	return identity{pair, public, string(seed)}, errors.Join(publicErr, seedErr)
}

func (r *record) makeOperator() error {
	operator, operatorErr := identityOf(nkeys.CreateOperator())
	account, accountErr := identityOf(nkeys.CreateAccount())
	system, systemErr := identityOf(nkeys.CreateAccount())
	err := errors.Join(operatorErr, accountErr, systemErr)
	if err == nil {
		claims := jwt.NewOperatorClaims(operator.public)
		claims.Name, claims.SystemAccount = "sandq", system.public
		r.Operator, r.Account, r.System = operator.seed, account.seed, system.seed
		r.OperatorToken, err = claims.Encode(operator)
	}
	return err
}

// admit makes a NATS user for a machine, and gives its credentials file.
func (r *record) admit(name string, m *machine) ([]byte, error) {
	account, accountErr := identityOf(nkeys.FromSeed([]byte(r.Account)))
	user, userErr := identityOf(nkeys.CreateUser())
	if err := errors.Join(accountErr, userErr); err != nil {
		return nil, err
	}
	claims := jwt.NewUserClaims(user.public)
	claims.Name = name
	if m.Worker {
		claims.Tags.Add(bus.WorkerTag)
		claims.Pub.Allow, claims.Sub.Allow = bus.WorkerRights(name)
	}
	token, err := claims.Encode(account)
	if err != nil {
		return nil, fmt.Errorf("signing NATS credentials: %w", err)
	}
	m.Users = append(m.Users, user.public)
	return jwt.FormatUserConfig(token, []byte(user.seed))
}

// accounts gives the part of a NATS server's configuration that says who may connect.
func (r *record) accounts() ([]byte, error) {
	operator, operatorErr := identityOf(nkeys.FromSeed([]byte(r.Operator)))
	account, accountErr := identityOf(nkeys.FromSeed([]byte(r.Account)))
	system, systemErr := identityOf(nkeys.FromSeed([]byte(r.System)))
	if err := errors.Join(operatorErr, accountErr, systemErr); err != nil {
		return nil, err
	}
	systemClaims, claims := jwt.NewAccountClaims(system.public), jwt.NewAccountClaims(account.public)
	systemClaims.Name, claims.Name = "system", "sandq"
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	for _, user := range r.Revoked {
		claims.RevokeAt(user, forGood)
	}
	systemToken, systemErr := systemClaims.Encode(operator)
	accountToken, accountErr := claims.Encode(operator)
	if err := errors.Join(accountErr, systemErr); err != nil {
		return nil, fmt.Errorf("signing the NATS accounts: %w", err)
	}
	return fmt.Appendf(nil, accountsConfig, r.OperatorToken, system.public, systemToken, account.public, accountToken), nil
}
