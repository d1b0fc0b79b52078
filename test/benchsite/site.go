//go:build linux

// Package benchsite owns the installation that a benchmark measures: a new Postgres and NATS, with a
// gateway and a scheduler as processes of their own.
package benchsite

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

// A Site is an installation with no workers yet.
type Site struct {
	*client.Client
	// Dir is for scratch files, and is removed with the site.
	Dir, Address, URL, DatabaseURL string
	// Gateway and Scheduler are process ids.
	Gateway, Scheduler int

	binary, key string
	env         []string
	nats        *embedded.Server
	undo        []func() error
}

// With sets up a site that runs a sandq binary, uses it, and takes it down.
func With(ctx context.Context, binary string, use func(*Site) error) (err error) {
	s := &Site{binary: binary}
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

func (s *Site) open(ctx context.Context) (err error) {
	if s.Dir, err = os.MkdirTemp("", "sandq-bench-"); err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { return os.RemoveAll(s.Dir) })
	cluster, err := postgres.Start(ctx, filepath.Join(s.Dir, "postgres"))
	if err != nil {
		return err
	}
	s.undo = append(s.undo, cluster.Stop)
	if s.nats, err = embedded.Listen(filepath.Join(s.Dir, "nats"), 0); err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { s.nats.Close(); return nil })
	s.env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SANDQ_") }),
		"SANDQ_DATABASE_URL="+cluster.URL(), "SANDQ_NATS_URL="+s.nats.URL(), "SANDQ_KEYRING="+filepath.Join(s.Dir, "keyring.json"))

	setUp := exec.CommandContext(ctx, s.binary, "init")
	setUp.Env = s.env
	key, err := setUp.Output()
	if err != nil {
		return fmt.Errorf("sandq init: %w", err)
	}
	if s.Gateway, s.Address, err = s.Start(ctx, `grpc=(\S+ http=\S+)\s`, "gateway", "--grpc-listen=127.0.0.1:0", "--http-listen=127.0.0.1:0"); err != nil {
		return err
	}
	s.Address, s.URL, _ = strings.Cut(s.Address, " http=")
	s.URL = "http://" + s.URL
	if s.Scheduler, _, err = s.Start(ctx, `msg=(leading)`, "scheduler"); err != nil {
		return err
	}
	s.key, s.DatabaseURL = strings.TrimSpace(string(key)), cluster.URL()
	s.Client, err = s.Connect(s.key)
	return err
}

// Command prepares a client command, as the first admin.
func (s *Site) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.binary, args...)
	cmd.Env, cmd.Stderr = append(slices.Clip(s.env), "SANDQ_ADDRESS="+s.Address, "SANDQ_API_KEY="+s.key), os.Stderr
	return cmd
}

// Connect makes a client with another key.
func (s *Site) Connect(key string) (*client.Client, error) {
	c, err := client.New(client.Config{Address: s.Address, APIKey: key})
	if err == nil {
		s.undo = append(s.undo, c.Close)
	}
	return c, err
}

// Start runs a server until its log matches ready, and returns what that captures.
func (s *Site) Start(ctx context.Context, ready string, args ...string) (pid int, captured string, err error) {
	log, err := os.Create(filepath.Join(s.Dir, args[0]+".log"))
	if err != nil {
		return 0, "", err
	}
	defer log.Close()
	cmd := exec.Command(s.binary, args...)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = s.env, log, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		return 0, "", err
	}
	s.undo = append(s.undo, func() error { return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()) })
	var said []byte
	err = Until(ctx, func() (_ bool, err error) {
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

// AwaitFleet returns the workers once they are as wanted.
func (s *Site) AwaitFleet(ctx context.Context, wanted func([]*sandqv1.Worker) bool) (fleet []*sandqv1.Worker, err error) {
	err = Until(ctx, func() (bool, error) {
		reply, err := s.API().ListWorkers(ctx, &sandqv1.ListWorkersRequest{})
		fleet = reply.GetWorkers()
		return wanted(fleet), err
	})
	return fleet, err
}

// Until polls for something to have happened.
func Until(ctx context.Context, happened func() (bool, error)) error {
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

// PeakMemoryMiB is the most resident memory that a running process has had.
func PeakMemoryMiB(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}
