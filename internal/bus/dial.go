package bus

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"

	"github.com/sandq-dev/sandq/internal/trust"
)

// WorkerTag marks the credentials that have WorkerRights for their name.
const WorkerTag = "sandq-worker"

// An Access is a way to a fleet's NATS servers. Its files are read again for each reconnection.
type Access struct {
	// URL is one, or several with commas between.
	URL string
	// Credentials is a NATS credentials file, or "".
	Credentials string
	// CA is a PEM file of whom to trust, or "" for the system's roots.
	CA string
	// Plaintext lets a server on another machine go without TLS, unless its URL says tls://.
	Plaintext bool
}

// Dial connects, with TLS to any server on another machine.
func Dial(access Access, log *slog.Logger) (*Bus, error) {
	options, err := access.transport()
	if err != nil {
		return nil, err
	}
	name, err := access.workerName()
	if err != nil {
		return nil, err
	}
	if access.Credentials != "" {
		options = append(options, nats.UserCredentials(access.Credentials))
	}
	if name != "" {
		options = append(options, nats.CustomInboxPrefix(toWorker+owner(idFor(name))+".inbox"))
	}
	b, err := Connect(access.URL, log, options...)
	switch {
	case errors.Is(err, nats.ErrSecureConnWanted):
		return nil, fmt.Errorf("%w; give the server a certificate, or use a nats:// URL and --plaintext on a network that you trust", err)
	case errors.Is(err, nats.ErrTLS):
		return nil, fmt.Errorf("%w; --tls-ca must name the authority of its certificate, and --nats-url be tls:// and one of that certificate's hosts", err)
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthRevoked):
		return nil, fmt.Errorf("%w; --nats-credentials is missing, revoked, or another fleet's", err)
	case err != nil:
		return nil, fmt.Errorf("%w; check --nats-url", err)
	}
	b.confinedTo = name
	return b, nil
}

func (a Access) transport() ([]nats.Option, error) {
	if _, err := trust.Roots(a.CA); err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	secure := []nats.Option{nats.Secure()}
	if a.CA != "" {
		secure = append(secure, nats.ClientTLSConfig(nil, func() (*x509.CertPool, error) { return trust.Roots(a.CA) }))
	}
	local := true
	for text := range strings.SplitSeq(a.URL, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		server, err := url.Parse(text)
		if err != nil || server.Scheme != "nats" && server.Scheme != "tls" {
			return nil, errors.New("--nats-url: give tls://HOST:PORT or nats://HOST:PORT, or several with commas between") // It may hold a password.
		}
		if server.Scheme == "tls" {
			return secure, nil
		}
		local = local && trust.Loopback(server.Hostname())
	}
	switch {
	case a.Plaintext:
		return nil, nil
	case local:
		// A cluster would name its other machines.
		return []nats.Option{nats.IgnoreDiscoveredServers()}, nil
	}
	return secure, nil
}

func (a Access) workerName() (string, error) {
	if a.Credentials == "" {
		return "", nil
	}
	text, err := os.ReadFile(a.Credentials)
	if err != nil {
		return "", fmt.Errorf("--nats-credentials: %w", err)
	}
	token, _ := jwt.ParseDecoratedJWT(text) // Without one, the next step fails.
	claims, err := jwt.DecodeUserClaims(token)
	if err != nil {
		return "", fmt.Errorf("--nats-credentials: %s is not a NATS credentials file, such as `sandq credentials` writes", a.Credentials)
	}
	if !claims.Tags.Contains(WorkerTag) {
		return "", nil
	}
	return claims.Name, nil
}
