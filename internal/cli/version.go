package cli

import (
	"encoding/json"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/version"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Args: arguments(0)}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(
				map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "sandq", version.String(), runtime.Version(), platform)
		return err
	}
	return cmd
}
