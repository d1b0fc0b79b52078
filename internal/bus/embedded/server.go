// Package embedded owns the NATS server that runs inside the process: for `sandq dev`, `sandq nats` and tests.
package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/sandq-dev/sandq/internal/bus"
)

const (
	startTimeout = 10 * time.Second
	// The streams' limits together, with room to spare. It is a ceiling, not an allocation.
	maxMemory = 1 << 30
)

// A Server is a NATS server with JetStream.
type Server struct{ server *server.Server }

// Start runs a server that only this process can reach. It keeps nothing on disk, but JetStream
// insists on a folder, dir.
func Start(dir string) (*Server, error) {
	return start(&server.Options{StoreDir: dir, DontListen: true})
}

// Listen runs a server that also takes connections, without credentials, on a loopback port. Port 0
// picks a free one.
func Listen(dir string, port int) (*Server, error) {
	if port == 0 {
		port = server.RANDOM_PORT
	}
	return start(&server.Options{StoreDir: dir, Host: "127.0.0.1", Port: port})
}

func start(options *server.Options) (*Server, error) {
	options.JetStream, options.JetStreamMaxMemory = true, maxMemory
	options.NoSigs, options.NoLog = true, true
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("configuring the embedded NATS server: %w", err)
	}
	s.Start()
	if !s.JetStreamEnabled() || !s.ReadyForConnections(startTimeout) {
		s.Shutdown()
		return nil, errors.New("the embedded NATS server did not start: check that its folder is writable and its port free")
	}
	return &Server{server: s}, nil
}

// Connect opens a connection within the process.
func (s *Server) Connect(log *slog.Logger) (*bus.Bus, error) {
	return bus.Connect("", log, nats.InProcessServer(s.server))
}

// URL is the address of a server started by Listen.
func (s *Server) URL() string { return s.server.ClientURL() }

// Port is the port of a server started by Listen.
func (s *Server) Port() int { return s.server.Addr().(*net.TCPAddr).Port }

// Close stops the server, which forgets its streams.
func (s *Server) Close() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
}
