//go:build linux

package postgres

// Installed gives the folder of the binaries that a new cluster would use, or how to get them.
func Installed() (string, error) { return findBinaries("") }
