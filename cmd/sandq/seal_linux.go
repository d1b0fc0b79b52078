package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
	"github.com/sandq-dev/sandq/scheduler/seal"
)

// withKeyring makes cmd one that needs the database and the keyring. What these commands do is
// beyond any API key, since those are kept in the database.
func withKeyring(cmd *cobra.Command, run func(db *store.Store, keys *keyring.Keyring, path string) error) *cobra.Command {
	postgres, path := databaseFlags(cmd.Flags()), keyringFlag(cmd.Flags())
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		keys, err := keyring.Load(*path)
		if err != nil {
			return err
		}
		db, err := postgres.open(cmd.Context(), keys)
		if err != nil {
			return err
		}
		defer db.Close()
		return run(db, keys, *path)
	}
	return cmd
}

func newEpochCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new-epoch --reason TEXT",
		Short: "Record that the database was restored from a backup",
		Long: "Record in every tenant's audit trail that the database was restored from a backup, and let sealing\n" +
			"go on from there. Run it after each restore, before starting the gateways and schedulers.",
	}
	reason := cmd.Flags().String("reason", "", "what was restored and why; every tenant's auditors will read this `text`, and it cannot be erased")
	return withKeyring(cmd, func(db *store.Store, keys *keyring.Keyring, _ string) error {
		sealer := seal.New(seal.Config{Store: db, Keys: keys, Logger: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))})
		epoch, err := sealer.NewEpoch(cmd.Context(), *reason)
		if err != nil {
			return err
		}
		cmd.PrintErrln("Began this epoch. Tell the auditors: their `sandq audit watch` will alert until they accept it.")
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), epoch); err != nil {
			return err
		}
		return sealer.Seal(cmd.Context())
	})
}

const rotatedAdvice = `Rotated the signing key. The old public key still verifies all that the new one signs. Next:
  1. Back up %s, and copy it to every gateway and scheduler.
  2. Restart them, one at a time. Until then each signs with the old key.
  3. If the old key may have leaked, have auditors use only this new public key from then on.
`

func rotateSigningKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rotate-signing-key", Short: "Replace the key that seals the audit trail, and print the new public key"}
	return withKeyring(cmd, func(db *store.Store, _ *keyring.Keyring, path string) error {
		next, err := keyring.Rotate(path, func(next *keyring.Keyring) error { return db.RecordRotation(cmd.Context(), next) })
		if err != nil {
			return err
		}
		cmd.PrintErrf(rotatedAdvice, path)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), next.Signer().Key())
		return err
	})
}
