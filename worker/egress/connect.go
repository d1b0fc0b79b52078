package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/sandq-dev/sandq/internal/hosts"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const (
	lookupTimeout = 15 * time.Second
	// dialTimeout is for each address, of which at most maxAddresses are tried.
	dialTimeout  = 10 * time.Second
	maxAddresses = 8
	// maxQuoted is how much of a malformed request is kept.
	maxQuoted = 300
)

// A failure is what a job is told in place of a connection. Its words are one line of ASCII, and
// give away no address.
type failure struct {
	status int
	words  string
}

func (f *failure) Error() string { return f.words }

// A target is a host in its canonical spelling, and a port.
type target struct {
	host string
	port uint16
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

func parseTarget(text string) (target, error) {
	host, digits, err := net.SplitHostPort(text)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil {
		return target{}, errors.New("that is not a host and a port")
	}
	host, err = hosts.Canonical(host)
	return target{host, uint16(port)}, err
}

// connect is the only way to the Network's Dial. It resolves once, so that what it dials is what it
// checked and had audited. ctx ends when the job stops waiting.
func (p *Proxy) connect(ctx context.Context, text string) (*upstream, error) {
	to, err := parseTarget(text)
	if err != nil {
		return nil, p.refuseMalformed(text, err.Error())
	}
	if !p.allowed.Allows(to.host, to.port) {
		return nil, p.refuse(fleetv1.Connection_NOT_ALLOWED, to.String(), nil, "it is not among the job's hosts")
	}
	if err := p.pace.Wait(ctx); err != nil {
		return nil, err
	}
	addresses, err := p.resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	if err := p.journal.commit(ctx, p.describe(to.String(), addresses)); err != nil {
		return nil, &failure{http.StatusServiceUnavailable, "sandq could not audit the connection, so it was not made"}
	}
	for _, address := range addresses {
		var conn net.Conn
		dialling, cancel := context.WithTimeout(ctx, dialTimeout)
		conn, err = p.network.Dial(dialling, netip.AddrPortFrom(address, to.port))
		if cancel(); err == nil {
			return &upstream{Conn: conn, to: to}, nil
		}
	}
	why := "no answer"
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		why = errno.Error()
	}
	return nil, &failure{http.StatusBadGateway, fmt.Sprintf("sandq could not connect to %s: %s", to, why)}
}

// resolve refuses a name if any of its addresses is closed, so that the answer does not depend on their order.
func (p *Proxy) resolve(ctx context.Context, to target) (addresses []netip.Addr, err error) {
	if address, notNumeric := netip.ParseAddr(to.host); notNumeric == nil {
		addresses = append(addresses, address)
	} else {
		looking, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		found, err := p.network.Lookup(looking, to.host)
		if err != nil || len(found) == 0 {
			return nil, p.refuse(fleetv1.Connection_UNRESOLVED, to.String(), nil, "no address was found for it")
		}
		for _, address := range found {
			addresses = append(addresses, address.Unmap().WithZone(""))
		}
	}
	own, err := p.network.Own()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(addresses, func(a netip.Addr) bool { return !p.network.open(a, own) }); i >= 0 {
		return nil, p.refuse(fleetv1.Connection_PRIVATE_ADDRESS, to.String(), addresses[i:i+1],
			"its address is private or reserved, and the operator has not listed it")
	}
	return addresses[:min(len(addresses), maxAddresses)], nil
}

func (p *Proxy) describe(destination string, addresses []netip.Addr) *fleetv1.Connection {
	return &fleetv1.Connection{Destination: p.masker.Text(destination), Resolved: p.masker.Text(join(addresses, " "))}
}

func (p *Proxy) refuse(reason fleetv1.Connection_Refusal, destination string, addresses []netip.Addr, why string) *failure {
	record := p.describe(destination, addresses)
	record.Refusal = reason
	f := &failure{http.StatusForbidden, fmt.Sprintf("sandq refused a connection to %s: %s", record.GetDestination(), why)}
	p.refused.CompareAndSwap(nil, f)
	p.journal.note(record)
	return f
}

func (p *Proxy) refuseMalformed(text, why string) *failure {
	return p.refuse(fleetv1.Connection_MALFORMED, p.quote(text), nil, why)
}

// quote masks first, since a secret would not be known once it was cut or escaped.
func (p *Proxy) quote(text string) string {
	text = p.masker.Text(text)
	return strconv.QuoteToASCII(text[:min(len(text), maxQuoted)])
}
