package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/install"
	"github.com/sandq-dev/sandq/internal/store"
)

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "migrate", Short: "Bring the database's schema up to date", Args: cobra.NoArgs}
	postgres := databaseFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := postgres.use(func(url string) error { return store.Migrate(cmd.Context(), url) }); err != nil {
			return err
		}
		cmd.PrintErrln("The schema is up to date.")
		return nil
	}
	return cmd
}

const backUpAdvice = `
Back up two things, apart from each other:
  the database   It is the whole record.
  the keyring    %s
                 Every gateway and scheduler needs a copy; no worker does. Without it no server
                 starts on this database, and its audit trail cannot be authenticated.
`

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Set up a new installation, and print its first admin key",
		Long: "Create the schema, the keyring and the first tenant, and print a key with every role.\n" +
			"What is already there is left as it is, so it is safe to run again.",
		Args: cobra.NoArgs,
	}
	postgres, keyringPath := databaseFlags(cmd.Flags()), keyringFlag(cmd.Flags())
	tenant := cmd.Flags().String("first-tenant", "default", "`name` of the first tenant, whose admins create the others")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var site install.Installation
		err := postgres.use(func(url string) (err error) {
			site, err = install.Ensure(cmd.Context(), url, *keyringPath, *tenant)
			return err
		})
		if err != nil {
			return err
		}
		site.Store.Close()
		if site.AdminKey == "" {
			cmd.PrintErrln("This installation is already set up, and no key was made or changed. An admin makes more with `sandq keys create`.")
		} else {
			cmd.PrintErrf("Created the tenant %q. Its admin's key has every role, and is shown only now.\n", *tenant)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), site.AdminKey)
		}
		cmd.PrintErrf(backUpAdvice, *keyringPath)
		return err
	}
	return cmd
}
