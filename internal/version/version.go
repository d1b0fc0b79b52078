// Package version owns the name of this build.
package version

import "runtime/debug"

// String is the tag or commit that the go command stamped into the binary.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
