package embedded

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sandq-dev/sandq/internal/trust"
)

const rereadInterval = time.Second

// Configured runs the server that a nats-server configuration file describes. Unless plaintext is
// allowed, every listener off loopback must have TLS.
func Configured(path string, plaintext bool, log *slog.Logger) (*ConfiguredServer, error) {
	c := &ConfiguredServer{path: path, plaintext: plaintext, log: &logger{log: log}}
	options, err := c.read()
	if err != nil {
		return nil, err
	}
	c.applied = fingerprint(options)
	if c.server, err = server.NewServer(options); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c.server.SetLogger(c.log, false, false)
	c.server.Start()
	if fatal := c.log.fatal.Load(); fatal != nil || !c.server.ReadyForConnections(startTimeout) {
		c.Close()
		return nil, errors.New("the NATS server did not start: its log says why")
	}
	return c, nil
}

// A ConfiguredServer is one that Configured started.
type ConfiguredServer struct {
	Server
	path      string
	plaintext bool
	log       *logger
	applied   string
}

// Follow applies changes to the file, what it includes and its certificates, until ctx ends. So a
// renewal or a revocation takes only a copy.
func (c *ConfiguredServer) Follow(ctx context.Context) error {
	var complaint string
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(rereadInterval):
		}
		if fatal := c.log.fatal.Load(); fatal != nil {
			return errors.New(*fatal)
		}
		if err := c.reload(); err == nil {
			complaint = ""
		} else if err.Error() != complaint {
			complaint = err.Error()
			c.log.log.Error("keeping the configuration that was read before", "error", err)
		}
	}
}

func (c *ConfiguredServer) reload() error {
	options, err := c.read()
	if err != nil {
		return err
	}
	if now := fingerprint(options); now != c.applied {
		if err := c.server.ReloadOptions(options); err != nil {
			return err
		}
		c.applied = now
	}
	return nil
}

func (c *ConfiguredServer) read() (*server.Options, error) {
	options, err := server.ProcessConfigFile(c.path)
	if err != nil {
		return nil, fmt.Errorf("reading the NATS configuration: %w", err)
	}
	options.NoSigs = true
	for _, l := range listeners(options) {
		if l.open && l.tls == nil && !trust.Loopback(l.host) && !c.plaintext {
			return nil, fmt.Errorf("%s has %s in plaintext off loopback: give it TLS or a loopback address, or pass --plaintext on a network that you trust", c.path, l.name)
		}
	}
	return options, nil
}

type listener struct {
	name string
	open bool
	host string
	tls  *tls.Config
}

func listeners(o *server.Options) []listener {
	return []listener{
		{"the clients' port", true, o.Host, o.TLSConfig},
		{"allow_non_tls", o.AllowNonTLS, o.Host, nil},
		{"the monitoring port", o.HTTPPort != 0, o.HTTPHost, nil},
		{"the cluster", o.Cluster.Port != 0, o.Cluster.Host, o.Cluster.TLSConfig},
		{"a gateway", o.Gateway.Port != 0, o.Gateway.Host, o.Gateway.TLSConfig},
		{"leaf nodes", o.LeafNode.Port != 0, o.LeafNode.Host, o.LeafNode.TLSConfig},
		{"WebSocket", o.Websocket.Port != 0, o.Websocket.Host, o.Websocket.TLSConfig},
		{"MQTT", o.MQTT.Port != 0, o.MQTT.Host, o.MQTT.TLSConfig},
	}
}

func fingerprint(options *server.Options) string {
	var all strings.Builder
	all.WriteString(options.ConfigDigest())
	for _, l := range listeners(options) {
		if l.tls != nil {
			for _, certificate := range l.tls.Certificates {
				all.Write(certificate.Certificate[0])
			}
		}
	}
	return all.String()
}

// A logger is the server's way into slog.
type logger struct {
	log *slog.Logger
	// fatal is what the server expected the process to exit for.
	fatal atomic.Pointer[string]
}

func (l *logger) Noticef(format string, v ...any) { l.log.Info(fmt.Sprintf(format, v...)) }
func (l *logger) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l *logger) Errorf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }
func (l *logger) Debugf(format string, v ...any)  { l.log.Debug(fmt.Sprintf(format, v...)) }

// Tracef drops its lines, which hold the messages and so the jobs.
func (l *logger) Tracef(string, ...any) {}

func (l *logger) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	l.fatal.Store(new(fmt.Sprintf(format, v...)))
}
