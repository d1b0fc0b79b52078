//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sandq-dev/sandq/test/benchsite"
)

// exports times the commands as their user would.
func (b *bench) exports(ctx context.Context) error {
	if !*proofs {
		return nil
	}
	var entries float64
	if err := b.sql.QueryRow(ctx, `SELECT size FROM audit_logs`).Scan(&entries); err != nil {
		return err
	}
	key, err := b.Command(ctx, "audit", "public-key").Output()
	if err != nil {
		return fmt.Errorf("sandq audit public-key: %w", err)
	}
	bundle := filepath.Join(b.Dir, "trail.bundle")
	run := func(name string, args ...string) error {
		cmd, began := b.Command(ctx, args...), time.Now()
		var said strings.Builder
		cmd.Stdout, cmd.Stderr = &said, &said
		peakMiB, err := runMeasured(cmd)
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", name, err, &said)
		}
		seconds := time.Since(began).Seconds()
		file, err := os.Stat(bundle)
		if err != nil {
			return err
		}
		fmt.Printf("  %-28s %6.1f s, %7.0f entries/s, in %.0f MiB of memory; %d bytes a job\n",
			name, seconds, entries/seconds, peakMiB, file.Size()/int64(*jobs))
		return nil
	}
	fmt.Printf("\nAll %.0f entries (target: verification at 100,000 a second, in constant memory)\n", entries)
	if err := run("export, with content", "audit", "export", "--out", bundle); err != nil {
		return err
	}
	return run("verify", "audit", "verify", bundle, "--key", strings.TrimSpace(string(key)))
}

// runMeasured asks while the command runs, because the peak in its rusage starts at this process's own.
func runMeasured(cmd *exec.Cmd) (peakMiB float64, _ error) {
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			return peakMiB, err
		case <-time.After(20 * time.Millisecond):
		}
		if peak, err := benchsite.PeakMemoryMiB(cmd.Process.Pid); err == nil {
			peakMiB = peak
		}
	}
}
