//go:build linux

package worker

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	"github.com/sandq-dev/sandq/worker/egress"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox/disk"
)

// DefaultDiskDir is on disk on most machines, as /tmp is not.
const DefaultDiskDir = "/var/tmp"

// Share is the part of the machine that a worker gives to jobs. A zero is filled in from what the
// machine and the worker's cgroup allow.
type Share struct {
	CPUs, MemoryMB, DiskMB int
	// DiskDir, if set, is where folders on disk lie, in place of DefaultDiskDir.
	DiskDir string
	// CacheDir, if set, is where images and prepared toolchains are kept, in place of the usual folder.
	CacheDir string
	// Runtimes, if set, is the path of the settings that add, change or disable runtimes.
	Runtimes string
	// ImageWait, if set, is how long the start waits for images. A later one is offered when it is there.
	ImageWait time.Duration
	// Labels are what jobs may choose the worker by.
	Labels map[string]string
	// PrivateRanges are the addresses that jobs with hosts may reach although they are not public.
	PrivateRanges egress.Ranges
}

func (s Share) resolve(log *slog.Logger) (Share, error) {
	if _, err := fleetv1.JoinLabels(s.Labels); err != nil {
		return Share{}, fmt.Errorf("--worker-labels: %w", err)
	}
	if s.CacheDir != "" {
		if err := runtimes.Cache(s.CacheDir).Check(); err != nil {
			return Share{}, err
		}
	}
	m, err := measureMachine()
	switch {
	case err != nil:
		return Share{}, err
	case s.CPUs < 0 || s.CPUs > m.cpus:
		return Share{}, fmt.Errorf("--worker-cpus is %d: give 1 to %d, which is all that this process may use", s.CPUs, m.cpus)
	case s.MemoryMB < 0 || s.MemoryMB > m.memoryMB:
		return Share{}, fmt.Errorf("--worker-memory-mb is %d: give 1 to %d, which is all that this process may use", s.MemoryMB, m.memoryMB)
	}
	s.CPUs, s.MemoryMB = cmp.Or(s.CPUs, m.cpus), cmp.Or(s.MemoryMB, m.jobMemoryMB())
	s.DiskDir, err = s.FindDiskDir(log)
	return s, err
}

// FindDiskDir gives the folder to use as DiskDir. If that is not set and the usual one cannot be
// written, as in a container with a read-only root, it is the temporary folder.
func (s Share) FindDiskDir(log *slog.Logger) (string, error) {
	return findDiskDir(s.DiskDir, DefaultDiskDir, log)
}

func findDiskDir(given, usual string, log *slog.Logger) (string, error) {
	folder := cmp.Or(given, usual)
	err := tryWriting(folder)
	switch {
	case err == nil:
		return folder, nil
	case given == "" && tryWriting(os.TempDir()) == nil:
		log.Warn("using the temporary folder for jobs' large files; --worker-disk-dir chooses another", "folder", os.TempDir(), "because", err)
		return os.TempDir(), nil
	}
	return "", fmt.Errorf("--worker-disk-dir has to be a folder that the worker can write: %w", err)
}

func tryWriting(folder string) error {
	file, err := disk.Nameless(folder)
	if err != nil {
		return err
	}
	return file.Close()
}

// resolveDisk comes after the sandbox is set up, which frees the disks of a worker that died with a job frozen.
func (s Share) resolveDisk(log *slog.Logger) (int, error) {
	free, err := disk.Free(s.DiskDir)
	// The rest is for the file systems' own use, and for the host.
	mostMB := int(min(free>>20*3/4, math.MaxInt32))
	switch {
	case err != nil && s.DiskMB == 0:
		log.Warn("this worker takes no job that needs more than 256 MiB of disk", "because", err)
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("--worker-disk-mb: no folder can be kept on disk: %w", err)
	case s.DiskMB < 0 || s.DiskMB > mostMB:
		return 0, fmt.Errorf("--worker-disk-mb is %d: give 1 to %d, which is three quarters of what is free in %s", s.DiskMB, mostMB, s.DiskDir)
	}
	return cmp.Or(s.DiskMB, mostMB), nil
}
