//go:build linux

// Package postgres owns a private Postgres cluster, made from the installed binaries, for
// "sandq dev" and for tests. It listens only on a socket inside its own folder.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	superuser    = "sandq"
	startTimeout = 2 * time.Minute
	lockTimeout  = 10 * time.Second
	pollInterval = 10 * time.Millisecond
	logName      = "postgres.log"
)

// A Cluster is a running Postgres server.
type Cluster struct {
	home    *home
	process *os.Process
	exited  chan struct{}
	exitErr error
}

// Start runs the cluster kept in dir, creating it if need be, and returns once it answers. The
// server stops when this process ends, however that happens.
func Start(ctx context.Context, dir string) (*Cluster, error) {
	home, err := openHome(dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{home: home, exited: make(chan struct{})}
	if err := c.launch(ctx); err != nil {
		return nil, errors.Join(err, home.folder.Close())
	}
	if err := c.awaitReady(ctx); err != nil {
		_ = c.Stop() // err says more than the exit status does
		return nil, fmt.Errorf("starting Postgres: %w; its log says:\n%s", err, tail(filepath.Join(dir, logName)))
	}
	return c, nil
}

func (c *Cluster) launch(ctx context.Context) error {
	if err := c.home.lock(ctx); err != nil {
		return err
	}
	if err := c.home.initialise(ctx); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(c.home.folder.Name(), logName))
	if err != nil {
		return fmt.Errorf("creating Postgres's log: %w", err)
	}
	defer log.Close()
	server := c.home.command(context.WithoutCancel(ctx), "postgres", "-D", childFolder+"/"+dataName,
		"-c", "listen_addresses=", "-c", "unix_socket_directories="+childFolder,
		"-c", "max_connections=300", "-c", "max_wal_size=4GB", "-c", "autovacuum_naptime=10s")
	server.Stdout, server.Stderr = log, log
	server.SysProcAttr.Pdeathsig = syscall.SIGINT

	started := make(chan error)
	go func() {
		// Pdeathsig fires when the thread that forked ends, so this one is kept until the server has.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := server.Start()
		started <- err
		if err == nil {
			c.exitErr = server.Wait()
			close(c.exited)
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("starting Postgres: %w", err)
	}
	c.process = server.Process
	return nil
}

func (c *Cluster) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, c.URL())
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-c.exited:
			return errors.Join(errors.New("it exited"), c.exitErr)
		case <-ctx.Done():
			return err
		case <-time.After(pollInterval):
		}
	}
}

// URL reaches the cluster's default database. It is good until Stop, for this user's processes.
func (c *Cluster) URL() string {
	return c.DatabaseURL("postgres")
}

// DatabaseURL is like URL, for another database.
func (c *Cluster) DatabaseURL(name string) string {
	query := url.Values{"host": {c.home.shortPath()}, "port": {"5432"}, "user": {superuser}, "sslmode": {"disable"}}
	return "postgres:///" + url.PathEscape(name) + "?" + query.Encode()
}

// PID is that of the server's first process, whose children the others are.
func (c *Cluster) PID() int { return c.process.Pid }

// Stop disconnects the server's clients, and waits for it to shut down.
func (c *Cluster) Stop() error {
	if err := c.process.Signal(syscall.SIGINT); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stopping Postgres: %w", err)
	}
	<-c.exited
	if err := errors.Join(c.exitErr, c.home.folder.Close()); err != nil {
		return fmt.Errorf("stopping Postgres: %w", err)
	}
	return nil
}

func tail(path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		return []byte(err.Error())
	}
	return data[max(0, len(data)-2000):]
}
