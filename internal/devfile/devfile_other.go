//go:build !linux

package devfile

// Find finds nothing, since `sandq dev` runs only on Linux.
func Find() (Server, error) { return Server{}, ErrNone }
