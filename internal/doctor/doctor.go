//go:build linux

// Package doctor owns the examination of a machine: whether a worker can start on it, what it
// could run there, and how to mend what is missing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/sandq-dev/sandq/internal/devstack/postgres"
	"github.com/sandq-dev/sandq/worker"
	"github.com/sandq-dev/sandq/worker/runner"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
	"github.com/sandq-dev/sandq/worker/sandbox/disk"
)

// ErrUnfit tells that a worker could not start. The report has said why.
var ErrUnfit = errors.New("a worker cannot start on this machine")

// Examine writes one line for each check. The log gets what a worker would log as it starts.
func Examine(ctx context.Context, share worker.Share, out io.Writer, log *slog.Logger) error {
	r := &report{out: out}
	for _, requirement := range sandbox.Requirements {
		found, err := requirement.Check()
		r.need(requirement.Name, found, err)
	}
	cache := runtimes.Cache(share.CacheDir)
	diskDir, diskErr := share.FindDiskDir(log)
	var err error
	if r.unfit {
		r.line("-", "jobs", "not tried, for want of a sandbox")
	} else {
		err = r.tryJobs(ctx, runner.Config{CPUs: 1, DiskDir: diskDir, Runtimes: share.Runtimes, Cache: cache, Logger: log})
	}
	if diskErr != nil {
		r.need("disk", "", diskErr)
	} else if free, err := disk.Free(diskDir); err != nil {
		r.want("disk", "", fmt.Errorf("no job can have more than 256 MiB of disk: %w", err))
	} else {
		r.want("disk", fmt.Sprintf("%d GiB free in %s for jobs' large folders", free>>30, diskDir), nil)
	}
	checkCache := r.want
	if share.CacheDir != "" {
		checkCache = r.need
	}
	checkCache("cache", "images and prepared toolchains can be kept", cache.Check())
	binaries, postgresErr := postgres.Installed()
	r.want("postgres", binaries+", for sandq dev", postgresErr)
	if r.unfit {
		return errors.Join(ErrUnfit, err)
	}
	return err
}

func (r *report) tryJobs(ctx context.Context, config runner.Config) error {
	jobs, err := runner.New(config)
	r.need("jobs", "they start and end in the sandbox", err)
	if err != nil {
		return nil //nolint:nilerr // It is in the report.
	}
	for _, t := range trials(jobs) {
		found, err := t.run(ctx, jobs)
		r.want(t.name, found, err)
	}
	return errors.Join(ctx.Err(), jobs.Close())
}

type report struct {
	out   io.Writer
	unfit bool
}

// need reports on something that a worker cannot start without.
func (r *report) need(name, found string, err error) {
	r.unfit = r.unfit || err != nil
	r.result("FAIL", name, found, err)
}

// want reports on something that only some jobs or commands miss.
func (r *report) want(name, found string, err error) { r.result("warn", name, found, err) }

func (r *report) result(failure, name, found string, err error) {
	if err != nil {
		r.line(failure, name, strings.ReplaceAll(err.Error(), "\n", ". "))
	} else {
		r.line("ok", name, found)
	}
}

func (r *report) line(mark, name, text string) {
	fmt.Fprintf(r.out, "%-5s %-11s %s\n", mark, name, text)
}
