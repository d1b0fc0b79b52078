package runtimes

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An Identity tells one version of a runtime from another.
type Identity struct {
	Version  string
	Packages []Package
	Digest   string
}

// A Package is a library that is installed in a runtime.
type Package struct{ Name, Version string }

// maxName bounds a version and a package's name, which go in messages.
const maxName = 128

// Identify takes in what the Probe command printed: the version, and then a line for each package
// with its name and version. Of two with one name, the first counts, as it does for an import.
func (r *Runtime) Identify(printed string) error {
	clip := func(text string) string {
		return strings.ToValidUTF8(strings.TrimSpace(text[:min(len(text), maxName)]), "")
	}
	first, rest, _ := strings.Cut(printed, "\n")
	if r.Version = clip(first); r.Version == "" {
		return errors.New("its probe printed no version")
	}
	versions := map[string]string{}
	for line := range strings.Lines(rest) {
		name, version, _ := strings.Cut(line, " ")
		if _, seen := versions[clip(name)]; !seen && clip(name) != "" {
			versions[clip(name)] = clip(version)
		}
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%s%s\n%s\n", r.imageDigest, r.changes, r.Version)
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		r.Packages = append(r.Packages, Package{name, versions[name]})
		fmt.Fprintln(hash, name, versions[name])
	}
	r.Digest = fmt.Sprintf("sha256:%x", hash.Sum(nil))
	if r.Image != nil && len(r.mounts) == 0 && r.changes == "" {
		r.Digest = r.imageDigest
	}
	return nil
}
