// Package runtimes owns how each language's jobs are started: the settings that describe a runtime,
// the root that its jobs see, their commands and environment, and for Python the warm profiles.
package runtimes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/worker/runtimes/image"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

// A Runtime is its Settings, made good on this machine.
type Runtime struct {
	Settings
	// Identity is empty until Identify is called.
	Identity
	// LastCalls: see sandbox.Job.
	LastCalls []unix.Signal

	// base is the folder that jobs have for a root, or empty for the host's programs.
	base        string
	imageDigest string
	mounts      []rootfs.Mount
	env         map[string]string
	// roots has a *rootfs.Root for each number of CPUs.
	roots *sync.Map
}

// ErrNotInstalled tells that a runtime's program is not in its root.
var ErrNotInstalled = errors.New("not installed")

// imagePatience bounds the fetching of an image.
const imagePatience = 30 * time.Minute

// Open finds the runtime's root and programs, and fetches its image unless that is in cache.
func (s Settings) Open(ctx context.Context, cache Cache) (*Runtime, error) {
	r := &Runtime{Settings: s, base: s.Root, roots: &hostRoots, env: map[string]string{
		"PATH": "/usr/bin:/bin:/usr/local/bin", "LANG": "C.UTF-8",
		// Numerical libraries would start a thread for each of the host's processors.
		"OMP_NUM_THREADS": "$CPUS",
	}}
	if err := s.findFolders(); err != nil {
		return nil, err
	}
	if s.Image != nil {
		if err := r.unpack(ctx, cache); err != nil {
			return nil, err
		}
	}
	r.env["HOME"], r.env["USER"], r.env["LOGNAME"] = rootfs.HomeFolder, user, user
	maps.Copy(r.env, s.Env)
	folders, mounts := s.Path, s.Mounts
	if s.Prefix != "" {
		folders = slices.Concat([]string{path.Join(s.Prefix, "bin")}, folders)
		mounts = slices.Concat(mounts, []string{s.Prefix}, r.interpreterOfVirtualenv())
	}
	r.env["PATH"] = strings.Join(append(slices.Clone(folders), r.env["PATH"]), ":")
	// A folder comes before what is in it.
	for _, mount := range slices.Compact(slices.Sorted(slices.Values(mounts))) {
		if _, err := os.Stat(mount); err != nil {
			return nil, err
		}
		r.mounts = append(r.mounts, rootfs.Mount{Source: mount, Target: followVarTmp(path.Clean(mount))})
	}
	if r.base != "" || len(r.mounts) > 0 {
		r.roots = new(sync.Map)
	}
	if s.Language == language.Python.Name {
		r.LastCalls = pythonLastCalls
	}
	return r, r.findPrograms()
}

// findFolders keeps a mistaken prefix from quietly giving jobs the host's toolchain.
func (s Settings) findFolders() error {
	if _, err := os.Stat(s.Root); s.Root != "" && err != nil {
		return fmt.Errorf(`"root": %w`, err)
	}
	if _, err := os.Stat(path.Join(s.Prefix, "bin")); s.Prefix != "" && err != nil {
		return fmt.Errorf(`"prefix" is the folder above bin: %w`, err)
	}
	return nil
}

func (r *Runtime) unpack(ctx context.Context, cache Cache) error {
	source := image.Source{Reference: r.Image.Reference, Username: r.Image.Username, Tarball: r.Image.Tarball, Digest: r.Image.Digest}
	if r.Image.PasswordFile != "" {
		password, err := os.ReadFile(r.Image.PasswordFile)
		if err != nil {
			return err
		}
		source.Password = strings.TrimRight(strings.TrimPrefix(string(password), "\ufeff"), "\r\n")
	}
	folder, err := cache.folder("images")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, imagePatience)
	defer cancel()
	unpacked, err := image.Unpack(ctx, source, folder)
	r.base, r.imageDigest = unpacked.Root, unpacked.Digest
	setAll(r.env, unpacked.Env)
	return err
}

// interpreterOfVirtualenv gives the parts of the Python that the prefix was made with, if that is a
// virtualenv and jobs would not otherwise see them. The folder above them may be somebody's home.
func (r *Runtime) interpreterOfVirtualenv() (parts []string) {
	config, _ := os.ReadFile(path.Join(r.Prefix, "pyvenv.cfg")) // Other prefixes have none.
	home := virtualenvHome.FindSubmatch(config)
	if home == nil || r.base != "" {
		return nil
	}
	program, _ := filepath.EvalSymlinks(path.Join(r.Prefix, "bin/python3")) // The probe tells of a broken link.
	for _, bin := range []string{path.Clean(string(home[1])), path.Dir(program)} {
		if !path.IsAbs(bin) || within(bin, "/usr") || bin == "/bin" || hidden(bin) != "" || len(matching(bin, "python3*")) == 0 {
			continue
		}
		parts = append(parts, bin)
		if top := path.Dir(bin); len(matching(top, "lib*/python3*/os.py")) > 0 {
			parts = append(parts, matching(top, "lib", "lib64", "include", "share/zoneinfo", "share/terminfo")...)
		}
	}
	return parts
}

var virtualenvHome = regexp.MustCompile(`(?m)^home *= *(.*\S)`)

func matching(folder string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(folder), pattern) // It fails only for a bad pattern.
		for _, name := range names {
			paths = append(paths, path.Join(folder, name))
		}
	}
	return paths
}

// findPrograms gives each command its program's full path, so that a job's own PATH has no say in it.
func (r *Runtime) findPrograms() error {
	r.Prepare = slices.Clone(r.Prepare)
	commands := []*Command{&r.Run, &r.Probe, &r.Compile}
	for i := range r.Prepare {
		commands = append(commands, &r.Prepare[i].Run)
	}
	for _, command := range commands {
		if len(*command) == 0 || strings.Contains((*command)[0], "/") {
			continue
		}
		program, folders := (*command)[0], strings.Split(r.env["PATH"], ":")
		i := slices.IndexFunc(folders, func(folder string) bool { return r.has(path.Join(folder, program)) })
		if i < 0 {
			return fmt.Errorf("%w: there is no %s in %s", ErrNotInstalled, program, r.env["PATH"])
		}
		*command = slices.Concat([]string{path.Join(folders[i], program)}, (*command)[1:])
	}
	return nil
}

// has tells whether jobs see something at a path. A link there counts even if it is broken, or a
// prefix that has lost its interpreter would quietly get the host's.
func (r *Runtime) has(name string) bool {
	top := r.base
	if top == "" || slices.ContainsFunc(r.mounts, func(m rootfs.Mount) bool { return within(name, path.Clean(m.Source)) }) {
		top = "/"
	}
	root, err := unix.Open(top, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(root) }()
	fd, err := unix.Openat2(root, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	return err == nil && unix.Close(fd) == nil
}
