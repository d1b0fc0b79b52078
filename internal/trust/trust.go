// Package trust owns what both ends of a TLS connection start from: which hosts may go without it,
// whose certificates are believed, and a server's own.
package trust

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strings"
)

// Loopback tells whether what is sent to a host stays on this machine. No name is looked up.
func Loopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Roots reads the authorities in a PEM file. With no file it gives nil, which stands for the system's.
func Roots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	text, err := readPEM(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}

// readPEM drops a byte order mark, behind which the decoder would miss the first block.
func readPEM(file string) ([]byte, error) {
	text, err := os.ReadFile(file)
	return bytes.TrimPrefix(text, []byte("\uFEFF")), err
}
