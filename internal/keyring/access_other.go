//go:build !linux

package keyring

import "errors"

// copyAccess is never reached, since servers run only on Linux.
func copyAccess(string, string) error { return errors.ErrUnsupported }
