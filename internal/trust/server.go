package trust

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// Server gives a configuration that shows the certificate in two PEM files, as they are at each
// handshake. While they do not make a pair, as in the middle of a renewal, it shows the last that did.
func Server(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	p := &pair{certFile: certFile, keyFile: keyFile, log: log}
	if err := p.refresh(); err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: p.current, NextProtos: []string{"h2", "http/1.1"}}, nil
}

type pair struct {
	certFile, keyFile string
	log               *slog.Logger

	mu          sync.Mutex
	cert, key   []byte
	certificate *tls.Certificate
	complaint   string
}

func (p *pair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.refresh(); err == nil {
		p.complaint = ""
	} else if err.Error() != p.complaint {
		p.complaint = err.Error()
		p.log.Warn("keeping the certificate that was read before", "error", err)
	}
	return p.certificate, nil
}

// refresh reads both files, which costs a small part of a handshake and is not fooled by their times.
func (p *pair) refresh() error {
	cert, certErr := readPEM(p.certFile)
	key, keyErr := readPEM(p.keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	if p.certificate != nil && bytes.Equal(cert, p.cert) && bytes.Equal(key, p.key) {
		return nil
	}
	certificate, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("%s and %s are not a PEM certificate and its key: %w", p.certFile, p.keyFile, err)
	}
	p.cert, p.key, p.certificate = cert, key, &certificate
	if expires := certificate.Leaf.NotAfter; time.Now().After(expires) {
		p.log.Error("the certificate has expired, and callers will refuse it: renew it", "file", p.certFile, "expired", expires)
	} else {
		p.log.Info("read a certificate", "file", p.certFile, "expires", expires)
	}
	return nil
}
