package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/authority"
)

func credentialsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "credentials", Short: "Make a fleet's TLS certificates and NATS credentials", Args: cobra.NoArgs,
		Long: "Keep a private authority in a folder, and write beneath it a folder of files for each machine.\n" +
			"Nothing is sent anywhere: copy each folder to its machine, as deploy/push does.",
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	folder := cmd.PersistentFlags().String("authority", "sandq-credentials", "the authority's `folder`")
	add := func(use, short string, args cobra.PositionalArgs, run func(authority.Authority, []string) (string, error)) {
		cmd.AddCommand(&cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
			done, err := run(authority.Authority(*folder), args)
			if err == nil {
				cmd.PrintErrln(done)
			}
			return err
		}})
	}
	add("init", "Create the authority", cobra.NoArgs, func(a authority.Authority, _ []string) (string, error) {
		created, err := a.Init()
		if !created {
			return fmt.Sprintf("%s already holds an authority, which is left as it is.", a), err
		}
		return fmt.Sprintf("Created an authority in %s. Back it up, and keep it off the fleet's machines.\nCallers need only %s.", a, a.Path(authority.CAFile)), err
	})
	add("server NAME [HOST...]", "Make or renew the files of a machine for Postgres, NATS, a gateway or a scheduler", cobra.MinimumNArgs(1),
		func(a authority.Authority, args []string) (string, error) {
			return fmt.Sprintf("Wrote %s, with a certificate for a year.", a.Path(args[0])), a.Server(args[0], args[1:])
		})
	add("worker NAME", "Make the files of a worker, which open only its own jobs", cobra.ExactArgs(1),
		func(a authority.Authority, args []string) (string, error) {
			return fmt.Sprintf("Wrote %s.", a.Path(args[0])), a.Worker(args[0])
		})
	add("revoke NAME", "Revoke a machine's NATS credentials", cobra.ExactArgs(1),
		func(a authority.Authority, args []string) (string, error) {
			return fmt.Sprintf("This takes effect once each NATS server has the new %s from its folder in %s: copy that now, as deploy/push does.",
				authority.AccountsFile, a), a.Revoke(args[0])
		})
	return cmd
}
