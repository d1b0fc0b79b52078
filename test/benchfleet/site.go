//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sandq-dev/sandq/client"
	"github.com/sandq-dev/sandq/internal/bus/embedded"
	"github.com/sandq-dev/sandq/internal/devstack/postgres"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const patience = 5 * time.Minute

// A site is an installation with no workers yet.
type site struct {
	*client.Client
	dir, address       string
	env                []string
	nats               *embedded.Server
	gateway, scheduler int // process ids
	undo               []func() error
}

func withSite(ctx context.Context, use func(*site) error) (err error) {
	s := &site{}
	defer func() {
		for _, undo := range slices.Backward(s.undo) {
			err = errors.Join(err, undo())
		}
	}()
	if err := s.open(ctx); err != nil {
		return err
	}
	return use(s)
}

func (s *site) open(ctx context.Context) (err error) {
	if s.dir, err = os.MkdirTemp("", "sandq-benchfleet-"); err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { return os.RemoveAll(s.dir) })
	cluster, err := postgres.Start(ctx, filepath.Join(s.dir, "postgres"))
	if err != nil {
		return err
	}
	s.undo = append(s.undo, cluster.Stop)
	if s.nats, err = embedded.Listen(filepath.Join(s.dir, "nats"), 0); err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { s.nats.Close(); return nil })
	s.env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SANDQ_") }),
		"SANDQ_DATABASE_URL="+cluster.URL(), "SANDQ_NATS_URL="+s.nats.URL(), "SANDQ_KEYRING="+filepath.Join(s.dir, "keyring.json"))

	setUp := exec.CommandContext(ctx, *binary, "init")
	setUp.Env = s.env
	key, err := setUp.Output()
	if err != nil {
		return fmt.Errorf("sandq init: %w", err)
	}
	if s.gateway, s.address, err = s.start(ctx, `grpc=(\S+) `, "gateway", "--grpc-listen=127.0.0.1:0", "--http-listen=127.0.0.1:0"); err != nil {
		return err
	}
	if s.scheduler, _, err = s.start(ctx, `msg=(leading)`, "scheduler"); err != nil {
		return err
	}
	s.Client, err = s.connect(string(key))
	return err
}

func (s *site) connect(key string) (*client.Client, error) {
	c, err := client.New(client.Config{Address: s.address, APIKey: key})
	if err == nil {
		s.undo = append(s.undo, c.Close)
	}
	return c, err
}

// start runs a server until its log matches ready, and returns what that captures.
func (s *site) start(ctx context.Context, ready string, args ...string) (pid int, captured string, err error) {
	log, err := os.Create(filepath.Join(s.dir, args[0]+".log"))
	if err != nil {
		return 0, "", err
	}
	defer log.Close()
	cmd := exec.Command(*binary, args...)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = s.env, log, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		return 0, "", err
	}
	s.undo = append(s.undo, func() error { return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()) })
	var said []byte
	err = until(ctx, func() (_ bool, err error) {
		said, err = os.ReadFile(log.Name())
		if match := regexp.MustCompile(ready).FindSubmatch(said); match != nil {
			captured = string(match[1])
		}
		return captured != "", err
	})
	if err != nil {
		return 0, "", fmt.Errorf("starting the %s: %w\n%s", args[0], err, said)
	}
	return cmd.Process.Pid, captured, nil
}

// awaitFleet returns the workers once they are as wanted.
func (s *site) awaitFleet(ctx context.Context, wanted func([]*sandqv1.Worker) bool) (fleet []*sandqv1.Worker, err error) {
	err = until(ctx, func() (bool, error) {
		reply, err := s.API().ListWorkers(ctx, &sandqv1.ListWorkersRequest{})
		fleet = reply.GetWorkers()
		return wanted(fleet), err
	})
	return fleet, err
}

func until(ctx context.Context, happened func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if done, err := happened(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}
