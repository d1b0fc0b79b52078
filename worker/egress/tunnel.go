package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"

	"github.com/sandq-dev/sandq/internal/hosts"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const (
	// A TLS handshake record begins with these two bytes.
	handshakeRecord, recordMajorVersion = 22, 3
	// accessDenied is a TLS record with that fatal alert.
	accessDenied = "\x15\x03\x03\x00\x02\x02\x31"
	// maxHelloBytes has room for the longest hello that crypto/tls reads.
	maxHelloBytes = 80 << 10
)

func (r *run) tunnel(w http.ResponseWriter, request *http.Request) {
	host, err := r.connect(request.Context(), request.URL.Host)
	if err != nil {
		turnAway(w, err)
		return
	}
	defer host.Close()
	job, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer job.Close()
	defer context.AfterFunc(r.over, func() { _ = host.Close() })()
	if _, err := io.WriteString(job, "HTTP/1.1 200 Connected\r\n\r\n"); err != nil {
		return
	}
	// One side may end and still listen. A failure of either ends both.
	finish := func(to net.Conn, err error) {
		if closeWrite(to); err != nil {
			_, _ = job.Close(), host.Close()
		}
	}
	var copying sync.WaitGroup
	defer copying.Wait()
	// In some protocols the host speaks first, so this does not wait for the check below.
	copying.Go(func() {
		_, err := io.Copy(job, host)
		finish(job, err)
	})
	if err = r.passHello(job, buffered.Reader, host); err == nil {
		_, err = io.Copy(host, buffered.Reader)
	}
	finish(host.Conn, err)
}

// passHello keeps a tunnel to an allowed name from asking the same server, perhaps a CDN's, for
// another's site. What is not TLS passes unread.
func (p *Proxy) passHello(job net.Conn, sent *bufio.Reader, host *upstream) error {
	if !beginsWith(sent, handshakeRecord, recordMajorVersion) {
		return nil
	}
	var hello bytes.Buffer
	name, err := serverName(job, io.TeeReader(io.LimitReader(sent, maxHelloBytes), &hello))
	canonical, nameErr := hosts.Canonical(name)
	if err == nil && (name == "" || nameErr == nil && p.allowed.Allows(canonical, host.to.port)) {
		_, err = hello.WriteTo(host)
		return err
	}
	destination, why := net.JoinHostPort(canonical, strconv.Itoa(int(host.to.port))), "TLS asked for that name, which is not among the job's hosts"
	if err != nil {
		destination, why = host.to.String(), "its TLS hello cannot be read"
	} else if nameErr != nil {
		destination = p.quote(name)
	}
	refusal := p.refuse(fleetv1.Connection_TLS_NAME, destination, nil, why)
	_, _ = io.WriteString(job, accessDenied) // It is being closed either way.
	return refusal
}

// beginsWith waits for no byte beyond the first that differs.
func beginsWith(r *bufio.Reader, prefix ...byte) bool {
	for i, want := range prefix {
		if start, err := r.Peek(i + 1); err != nil || start[i] != want {
			return false
		}
	}
	return true
}

var errHelloRead = errors.New("the hello has been read")

// serverName has crypto/tls read a hello, and stops it there.
func serverName(job net.Conn, hello io.Reader) (name string, err error) {
	err = tls.Server(overheard{job, hello}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			name = info.ServerName
			return nil, errHelloRead
		},
	}).HandshakeContext(context.Background())
	if errors.Is(err, errHelloRead) {
		return name, nil
	}
	return "", err
}

// overheard is a connection that cannot be answered.
type overheard struct {
	net.Conn
	from io.Reader
}

func (o overheard) Read(p []byte) (int, error) { return o.from.Read(p) }

func (overheard) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
