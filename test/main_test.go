//go:build linux

// Package test checks sandq from outside, through the built binary and the public API. Most tests
// share one `sandq dev`, each as a tenant of its own.
package test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	// binary is the sandq under test: $TEST_SANDQ, or else built from this checkout.
	binary = os.Getenv("TEST_SANDQ")
	// shared is the operator's way into the shared server.
	shared access
)

// An access is a server and a key to it.
type access struct{ address, url, key string }

func TestMain(m *testing.M) {
	if err := withSharedDev(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withSharedDev(m *testing.M) error {
	scratch, err := os.MkdirTemp("", "sandq-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if binary == "" {
		binary = filepath.Join(scratch, "sandq")
		if output, err := exec.Command("go", "build", "-o", binary, "github.com/sandq-dev/sandq/cmd/sandq").CombinedOutput(); err != nil {
			return fmt.Errorf("building sandq: %w\n%s", err, output)
		}
	}
	// The server lasts until its standard input closes, so it cannot outlive the tests.
	dev := exec.Command(binary, append(devArgs(scratch), "--", "sh", "-c", `echo $SANDQ_ADDRESS $SANDQ_URL $SANDQ_API_KEY; cat`)...)
	var log strings.Builder
	dev.Env, dev.Stderr = environment(scratch), &log
	lifeline, inErr := dev.StdinPipe()
	stdout, outErr := dev.StdoutPipe()
	if err := errors.Join(inErr, outErr, dev.Start()); err != nil {
		return err
	}
	if _, err = fmt.Fscanln(bufio.NewReader(stdout), &shared.address, &shared.url, &shared.key); err == nil && m.Run() != 0 {
		err = errors.New("some tests failed")
	}
	// A binary built with the race detector exits with a status of its own if it saw a race.
	if err = errors.Join(err, lifeline.Close(), dev.Wait()); err != nil {
		return fmt.Errorf("%w\nthe shared server's log:\n%s", err, &log)
	}
	return nil
}

func devArgs(scratch string) []string {
	return []string{"dev", "--data-dir", filepath.Join(scratch, "data"), "--grpc-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"}
}

// environment keeps a process apart from the settings and the `sandq dev` of whoever runs the tests.
func environment(home string, more ...string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "SANDQ_") || strings.HasPrefix(entry, "SUDO_") || strings.HasPrefix(entry, "XDG_")
	})
	return slices.Concat(env, []string{"HOME=" + home, "GORACE=atexit_sleep_ms=0"}, more)
}
