// Package cli owns the sandq command's root and its client commands. It builds on every platform,
// so it imports nothing of the servers: cmd/sandq adds their commands to the root.
package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandq-dev/sandq/internal/version"
	"github.com/sandq-dev/sandq/render"
)

// An ExitStatus is the error of a command that has said all it has to say. The process exits
// with it, and prints nothing more.
type ExitStatus int

func (s ExitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// NewRoot returns the sandq command with its client commands. Any flag of any command beneath it
// can also be set by a variable: --data-dir by SANDQ_DATA_DIR.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "sandq",
		Short: "Run untrusted code in sandboxes, and keep the record",
		Long: "sandq runs untrusted code in sandboxes, and keeps the record.\n\n" +
			"Any flag can also be set by a variable: --api-key by SANDQ_API_KEY, and so on.",
		Version:           version.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return setFromEnvironment(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(
		runCommand(), logsCommand(), waitCommand(), checkpointCommand(), volumesCommand(), sessionsCommand(),
		batchCommand(), getCommand(), listCommand(), batchesCommand(), activityCommand(), cancelCommand(), filesCommand(), runtimesCommand(), mcpCommand(), auditCommand(),
		policyCommand(), approvalsCommand(),
		whoamiCommand(), tenantsCommand(), principalsCommand(), keysCommand(), secretsCommand(), workersCommand())
	clients := &cobra.Group{ID: "clients", Title: "Client Commands:"}
	root.AddGroup(clients)
	for _, cmd := range root.Commands() {
		cmd.GroupID = clients.ID
	}
	root.AddCommand(versionCommand())
	return root
}

// group makes a command that only holds others. Left to itself, cobra would answer a mistyped
// subcommand with help and status 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// Execute runs the command line, reports any error, and returns the status to exit with. It
// catches no signal: a command that has something to finish does so itself.
func Execute(root *cobra.Command) int {
	// Otherwise a subcommand's own hook would replace the one that reads the environment.
	cobra.EnableTraverseRunHooks = true
	if err := root.Execute(); err != nil {
		return int(report(root, err, 1))
	}
	return 0
}

// report prints an error and returns status, unless the error is a status itself.
func report(cmd *cobra.Command, err error, status ExitStatus) ExitStatus {
	if own, ok := errors.AsType[ExitStatus](err); ok {
		return own
	}
	cmd.PrintErrln("sandq:", render.Visible(describe(err)))
	return status
}

func flagError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

func setFromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "SANDQ_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(name)
		if value == "" || flag.Changed || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	})
	return errors.Join(errs...)
}
