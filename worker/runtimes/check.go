package runtimes

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

var (
	plainName  = regexp.MustCompile(`^[a-z0-9][a-z0-9._+-]{0,62}$`)
	sourceName = regexp.MustCompile(`^\w[\w.+-]{0,62}$`)
	moduleName = regexp.MustCompile(`^\w+(\.\w+)*$`)
)

const maxMounts = 32

// check finds what is wrong with the settings on any machine.
func (s *Settings) check() error {
	names := []string{s.Name, s.Language}
	for name, modules := range s.Profiles {
		if slices.Contains(profiles, name) || len(modules) == 0 || slices.ContainsFunc(modules, func(m string) bool { return !moduleName.MatchString(m) }) {
			return fmt.Errorf("profile %q needs a name other than %s, and a list of modules as they are imported", name, profiles)
		}
		names = append(names, string(name))
	}
	for i, step := range s.Prepare {
		if len(step.Run) == 0 || slices.ContainsFunc(s.Prepare[:i], func(other Step) bool { return other.Name == step.Name }) {
			return errors.New(`each step of "prepare" needs a "name" of its own and a "run"`)
		}
		names = append(names, step.Name)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !plainName.MatchString(name) }); i >= 0 {
		return fmt.Errorf("%q is not a name: use up to 63 lower-case letters, digits and . _ + -", names[i])
	}
	switch l, taken := language.Named(s.Name); {
	case taken && l.Name != s.Name:
		return fmt.Errorf("that is another name for %s: write %[1]s to change its usual runtime", l.Name)
	case taken && l.Name != s.Language:
		return fmt.Errorf("a language's name is kept for its usual runtime: choose another for one that runs %s", s.Language)
	case len(s.Run) == 0 || len(s.Probe) == 0 || s.Source == "":
		return fmt.Errorf(`set "language" to one of %s; a new language needs "source", "probe" and "run"`, strings.Join(language.Names(), ", "))
	case !sourceName.MatchString(s.Source):
		return fmt.Errorf(`"source" is %q: give a plain file name, such as main.rb`, s.Source)
	case s.Root != "" && s.Image != nil:
		return errors.New(`give "root" or "image", not both`)
	case len(s.Profiles) > 0 && s.Language != language.Python.Name:
		return errors.New(`only Python has "profiles"`)
	case len(s.Prepare) > 0 && len(s.Compile) == 0:
		return errors.New(`"prepare" is for a runtime with "compile"`)
	case s.Heap.ReserveMB < 0:
		return errors.New(`"reserve_mb" is negative`)
	case len(s.Mounts) > maxMounts:
		return fmt.Errorf(`there are more than %d "mounts": mount a folder that holds several`, maxMounts)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if name == "" || strings.Contains(name, "=") || strings.Contains(name+s.Env[name], "\x00") {
			return fmt.Errorf(`"env" cannot set %q: a name has no "=", and neither it nor its value a NUL`, name)
		}
	}
	return s.checkPaths()
}

func (s *Settings) checkPaths() error {
	mounts := slices.Clone(s.Mounts)
	if s.Prefix != "" {
		mounts = append(mounts, s.Prefix)
	}
	paths := slices.Concat(mounts, s.Path)
	if s.Root != "" {
		paths = append(paths, s.Root)
	}
	for _, p := range paths {
		if !path.IsAbs(p) {
			return fmt.Errorf("%q is not a full path: start it with /", p)
		}
	}
	for _, mount := range mounts {
		if own := hidden(path.Clean(mount)); own != "" {
			return fmt.Errorf("%s cannot be mounted, since jobs have their own %s: mount a folder inside it, or move it", mount, own)
		}
	}
	return nil
}

// hidden names a path of the sandbox's own that a mount would cover, or lie in.
func hidden(mount string) string {
	for _, own := range []string{rootfs.JobFolder, rootfs.HomeFolder, ownFolder, "/dev", "/proc", "/sys", "/checkpoint", "/volumes"} {
		if within(mount, own) || within(own, mount) {
			return own
		}
	}
	for _, own := range []string{"/tmp", "/var/tmp", "/etc/passwd"} {
		if within(own, mount) {
			return own
		}
	}
	return ""
}

func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}
