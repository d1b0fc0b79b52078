package runtimes

import (
	"fmt"
	"path/filepath"
	"sync"

	"github.com/sandq-dev/sandq/worker/sandbox/inside"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

const user = "sandbox"

// shown are the host's paths that a job sees: its programs, and the parts of /etc that packages
// need and that say nothing of the host.
var shown = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/var/cache/fontconfig", "/etc/matplotlibrc",
	"/etc/python3*", "/etc/ssl/certs", "/etc/mime.types", "/etc/protocols", "/etc/services", "/etc/terminfo",
	"/etc/os-release", "/etc/debian_version",
}

var roots sync.Map

// Root is the file system of a job with so many CPUs. It is the same one at each call.
func Root(cpus int) *rootfs.Root {
	root, found := roots.Load(cpus)
	if !found {
		root, _ = roots.LoadOrStore(cpus, newRoot(cpus))
	}
	return root.(*rootfs.Root)
}

func newRoot(cpus int) *rootfs.Root {
	// The C library counts processors here, and thread pools go by its count.
	processors := fmt.Sprintf("0-%d\n", cpus-1)
	root := &rootfs.Root{
		Files: map[string]string{
			"/etc/passwd": fmt.Sprintf("root:x:0:0::/:/usr/sbin/nologin\n%s:x:%d:%[2]d::%s:/bin/bash\nnobody:x:65534:65534::/:/usr/sbin/nologin\n",
				user, inside.JobID, rootfs.HomeFolder),
			"/etc/group":         fmt.Sprintf("root:x:0:\n%s:x:%d:\nnogroup:x:65534:\n", user, inside.JobID),
			"/etc/hostname":      inside.Hostname + "\n",
			"/etc/hosts":         "127.0.0.1 localhost " + inside.Hostname + "\n::1 ip6-localhost\n",
			"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\nservices: files\nprotocols: files\n",
			"/etc/timezone":      "Etc/UTC\n",

			"/sys/devices/system/cpu/online":       processors,
			"/sys/devices/system/cpu/possible":     processors,
			"/sys/devices/system/cpu/present":      processors,
			pythonHookFolder + "/sitecustomize.py": pythonFile("sitecustomize.py"),
		},
		Links: map[string]string{
			"/etc/localtime": "/usr/share/zoneinfo/Etc/UTC",
			"/etc/mtab":      "/proc/self/mounts",
			"/var/tmp":       "/tmp",
		},
	}
	for _, pattern := range shown {
		paths, _ := filepath.Glob(pattern) // It fails only for a bad pattern.
		root.Binds = append(root.Binds, paths...)
	}
	return root
}
