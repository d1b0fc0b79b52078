package authority

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"
)

const (
	caYears = 10
	// A machine whose clock is behind still takes a new certificate.
	clockSlack = time.Hour
)

func (r *record) makeCA() error {
	key, encoded, err := newKey()
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		// Two fleets' authorities can then be trusted side by side.
		Subject:   pkix.Name{CommonName: "sandq authority " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().AddDate(caYears, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	r.CAKey = encoded
	r.CA, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return err
}

func (r *record) caPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.CA})
}

// certify makes a certificate for a year. It also serves a client, as a standby of Postgres and the
// nodes of a NATS cluster need.
func (r *record) certify(name string, hosts []string) (certPEM, keyPEM []byte, err error) {
	ca, caErr := x509.ParseCertificate(r.CA)
	caKey, caKeyErr := x509.ParsePKCS8PrivateKey(r.CAKey)
	key, encoded, keyErr := newKey()
	if err := errors.Join(caErr, caKeyErr, keyErr); err != nil {
		return nil, nil, fmt.Errorf("preparing a certificate: %w", err)
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().AddDate(1, 0, 0),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, ca, key.Public(), caKey)
	if err != nil {
		return nil, nil, fmt.Errorf("signing a certificate: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}), nil
}

// newKey uses P-256, since browsers take no Ed25519.
func newKey() (key *ecdsa.PrivateKey, pkcs8 []byte, err error) {
	if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err == nil {
		pkcs8, err = x509.MarshalPKCS8PrivateKey(key)
	}
	return key, pkcs8, err
}
