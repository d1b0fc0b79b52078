package runtimes

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sandq-dev/sandq/worker/sandbox/inside"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

const user = "sandbox"

const (
	// ownFolder has what sandq adds to every root: ownPython, and a Shelf.
	ownFolder      = "/opt/sandq"
	preparedFolder = ownFolder + "/prepared"
)

// shown are the host's paths that a job sees: its programs, and the parts of /etc that packages
// need and that say nothing of the host.
var shown = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/var/cache/fontconfig", "/etc/matplotlibrc",
	"/etc/python3*", "/etc/ssl/certs", "/etc/mime.types", "/etc/protocols", "/etc/services", "/etc/terminfo",
	"/etc/os-release", "/etc/debian_version", "/etc/java", "/etc/java-*",
}

// hostRoots serve every runtime that adds nothing to the host's, so that those share cells.
var hostRoots sync.Map

// RootFor is the file system of a job with so many CPUs. It is the same one at each call.
func (r *Runtime) RootFor(cpus int) *rootfs.Root {
	root, found := r.roots.Load(cpus)
	if !found {
		root, _ = r.roots.LoadOrStore(cpus, r.newRoot(cpus))
	}
	return root.(*rootfs.Root)
}

// followVarTmp gives where a path leads in a root.
func followVarTmp(path string) string {
	if within(path, "/var/tmp") {
		return strings.TrimPrefix(path, "/var")
	}
	return path
}

func (r *Runtime) newRoot(cpus int) *rootfs.Root {
	// The C library counts processors here, and thread pools go by its count.
	processors := fmt.Sprintf("0-%d\n", cpus-1)
	root := &rootfs.Root{
		Base: r.base, Mounts: r.mounts,
		Files: map[string]string{
			"/etc/passwd": fmt.Sprintf("root:x:0:0::/:/usr/sbin/nologin\n%s:x:%d:%[2]d::%s:/bin/bash\nnobody:x:65534:65534::/:/usr/sbin/nologin\n",
				user, inside.JobID, rootfs.HomeFolder),
			"/etc/group":         fmt.Sprintf("root:x:0:\n%s:x:%d:\nnogroup:x:65534:\n", user, inside.JobID),
			"/etc/hostname":      inside.Hostname + "\n",
			"/etc/hosts":         "127.0.0.1 localhost " + inside.Hostname + "\n::1 ip6-localhost\n",
			"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\nservices: files\nprotocols: files\n",
			"/etc/timezone":      "Etc/UTC\n",

			"/sys/devices/system/cpu/online":   processors,
			"/sys/devices/system/cpu/possible": processors,
			"/sys/devices/system/cpu/present":  processors,
		},
		Links: map[string]string{
			"/etc/localtime": "/usr/share/zoneinfo/Etc/UTC",
			"/etc/mtab":      "/proc/self/mounts",
			"/var/tmp":       "/tmp",
		},
	}
	for _, name := range ownPython {
		root.Files[ownFolder+"/"+name] = pythonFile(name)
	}
	if r.base != "" {
		return root
	}
	for _, pattern := range shown {
		paths, _ := filepath.Glob(pattern) // It fails only for a bad pattern.
		root.Binds = append(root.Binds, paths...)
	}
	return root
}
