package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sandq-dev/sandq/internal/hosts"
	"github.com/sandq-dev/sandq/worker/mask"
)

const (
	// These bound the lookups and the audit entries of one attempt. Past them a connection waits.
	connectionBurst      = 1000
	connectionsPerSecond = 20

	maxHeaderBytes = 64 << 10
	headerTimeout  = 30 * time.Second
	// maxIdle is how many connections are kept for further plain HTTP requests.
	maxIdle = 16
)

// A Proxy serves one attempt, which may be several runs.
type Proxy struct {
	network *Network
	allowed hosts.List
	masker  *mask.Masker
	pace    *rate.Limiter
	journal *journal
	// refused is the first refusal since Trouble was last called.
	refused atomic.Pointer[failure]
}

// Open gives a Proxy that has to be closed. ctx is given to record.
func (n *Network) Open(ctx context.Context, allowed hosts.List, masker *mask.Masker, record Recorder) *Proxy {
	return &Proxy{
		network: n, allowed: allowed, masker: masker, pace: rate.NewLimiter(connectionsPerSecond, connectionBurst), journal: newJournal(ctx, record),
	}
}

// Close returns once all that the proxy decided is in the audit trail, or with why it is not. Every
// Serve has been stopped.
func (p *Proxy) Close() error {
	if err := p.journal.close(); err != nil {
		return fmt.Errorf("auditing the job's connections: %w", err)
	}
	return nil
}

// Trouble tells what has stood in the job's way since the last call: the words of the first refusal,
// if there was one, and whether the audit kept it waiting.
func (p *Proxy) Trouble() (refusal string, delay Delay) {
	if f := p.refused.Swap(nil); f != nil {
		refusal = f.words
	}
	return refusal, p.journal.takeDelay()
}

// Env has the variables that send the usual clients to a proxy at address, but for the job's own servers.
func Env(address string) []string {
	url, local := "http://"+address, "localhost,127.0.0.1,::1"
	return []string{
		"http_proxy=" + url, "https_proxy=" + url, "no_proxy=" + local, "HTTP_PROXY=" + url, "HTTPS_PROXY=" + url, "NO_PROXY=" + local,
		"NODE_USE_ENV_PROXY=1",
	}
}

// A run is the proxy for as long as one listener lasts.
type run struct {
	*Proxy
	// over ends when it is stopped.
	over      context.Context
	forwarder *httputil.ReverseProxy
	// handling is held to read by each request and each dial.
	handling sync.RWMutex
}

// Serve answers on a TCP listener until stop is called, which closes that and every connection.
func (p *Proxy) Serve(listener net.Listener) (stop func()) {
	over, end := context.WithCancel(context.Background())
	r := &run{Proxy: p, over: over}
	// What net/http would log can quote a request, and with it a secret.
	silent := log.New(io.Discard, "", 0)
	transport := &http.Transport{
		DialContext: r.dialForRequest, DisableCompression: true, MaxResponseHeaderBytes: 4 * maxHeaderBytes,
		MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdle, TLSHandshakeTimeout: headerTimeout,
	}
	r.forwarder = &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: silent,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { turnAway(w, err) },
		// The Host header is by now the URL's, whatever the job sent. The query goes as it came.
		Rewrite: func(request *httputil.ProxyRequest) { request.Out.URL.RawQuery = request.In.URL.RawQuery },
	}
	server := &http.Server{
		Handler: r, BaseContext: func(net.Listener) context.Context { return over }, ErrorLog: silent,
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(newDoor(over, listener)) }) // It ends only when it is closed.
	return func() {
		end()
		_ = server.Close()
		serving.Wait()
		r.handling.Lock()
		defer r.handling.Unlock()
		transport.CloseIdleConnections()
	}
}

type askerKey struct{}

func (r *run) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.handling.RLock()
	defer r.handling.RUnlock()
	switch ctx, url := request.Context(), request.URL; {
	case r.over.Err() != nil:
	case request.Method == http.MethodConnect:
		r.tunnel(w, request)
	case url.Host != "" && (url.Scheme == "http" || url.Scheme == "https"):
		r.forwarder.ServeHTTP(w, request.WithContext(context.WithValue(ctx, askerKey{}, ctx)))
	default:
		turnAway(w, r.refuseMalformed(url.Host, "this is a proxy, so send it CONNECT or a whole http:// URL"))
	}
}

// dialForRequest ends with the request. A Transport would let it go on, and a job could pile those up.
func (r *run) dialForRequest(ctx context.Context, _, address string) (net.Conn, error) {
	// Its request may be answered first, and a name that was looked up must still be recorded.
	r.handling.RLock()
	defer r.handling.RUnlock()
	conn, err := r.connect(ctx.Value(askerKey{}).(context.Context), address) //nolint:contextcheck // It is the parent of ctx.
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// turnAway puts the reason in the status line too, which is all that Python shows of a failed CONNECT.
func turnAway(w http.ResponseWriter, err error) {
	f, worded := errors.AsType[*failure](err)
	if !worded {
		// The request's body may still be in use, so the connection cannot be taken over.
		http.Error(w, "sandq got no valid answer from the host", http.StatusBadGateway)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(headerTimeout))
	fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n", f.status, f.words, len(f.words)+1)
	// Closing with a body unread would reset the connection, and the job might never see the answer.
	closeWrite(conn)
	_, _ = io.Copy(io.Discard, conn)
}
