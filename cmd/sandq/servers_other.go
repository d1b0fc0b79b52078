//go:build !linux

package main

import (
	"errors"

	"github.com/spf13/cobra"
)

var errNeedsLinux = errors.New(`the servers run only on Linux, whose kernel makes the sandbox.
Get a Linux machine with "wsl --install" on Windows, or "brew install lima && limactl start" on macOS.
Run "sandq dev" there, and set here the SANDQ_ADDRESS and SANDQ_API_KEY that it prints`)

func addServerCommands(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use:                "dev",
		Aliases:            []string{"doctor", "credentials", "nats", "gateway", "scheduler", "worker", "migrate", "init"},
		Short:              "Run all of sandq on this machine (Linux only)",
		DisableFlagParsing: true,
		RunE:               func(*cobra.Command, []string) error { return errNeedsLinux },
	})
}
