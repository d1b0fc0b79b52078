package main

import (
	"github.com/spf13/pflag"

	"github.com/sandq-dev/sandq/worker"
)

const (
	defaultGRPC = "127.0.0.1:7470"
	defaultHTTP = "127.0.0.1:7480"
)

func keyringFlag(flags *pflag.FlagSet) *string {
	return flags.String("keyring", "/etc/sandq/keyring.json", "`file` that holds the service's own keys")
}

// The names differ from those of a job's limits, or one variable would set both.
func shareFlags(flags *pflag.FlagSet) *worker.Share {
	share := &worker.Share{}
	flags.IntVar(&share.CPUs, "worker-cpus", 0, "processors to give to jobs (default: all that this process may use)")
	flags.IntVar(&share.MemoryMB, "worker-memory-mb", 0, "memory to give to jobs, in MiB (default: all but an eighth, or all but 512)")
	flags.IntVar(&share.DiskMB, "worker-disk-mb", 0, "disk to give to jobs, in MiB (default: three quarters of what is free)")
	runtimeFlags(flags, share)
	flags.StringToStringVar(&share.Labels, "worker-labels", nil, "labels that jobs may choose this worker by: `NAME=VALUE,...`")
	flags.Var(&share.PrivateRanges, "worker-private-ranges", "private or loopback addresses that jobs with hosts may reach, such as 10.1.0.0/16 (default: none)")
	return share
}

func runtimeFlags(flags *pflag.FlagSet, share *worker.Share) {
	flags.StringVar(&share.Runtimes, "runtimes", "", "YAML `file` that adds, changes or disables runtimes")
	flags.StringVar(&share.DiskDir, "worker-disk-dir", "",
		"`folder` on the disk that holds jobs' large folders (default: "+worker.DefaultDiskDir+" if it can be written, or else $TMPDIR)")
	flags.StringVar(&share.CacheDir, "worker-cache-dir", "",
		"`folder` for images and prepared toolchains (default: /var/cache/sandq for root, or else ~/.cache/sandq)")
}
