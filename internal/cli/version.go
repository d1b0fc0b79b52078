package cli

import (
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Args: arguments(0)}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(
				map[string]string{"version": version(), "go": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "sandq", version(), runtime.Version(), platform)
		return err
	}
	return cmd
}

// version is the tag or commit that the go command stamped into the binary.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
