// Package fleetv1 owns what sandq's own processes say to one another, and the stored form of jobs.
package fleetv1

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxNameBytes = 255

// Check tells why no job could be given to a worker with this offer. The name matters because it
// is stored as text, where an empty one stands for no worker.
func (o *Offer) Check() error {
	if name := o.GetName(); name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a worker's name must be 1 to %d bytes of printable text", maxNameBytes)
	}
	if o.GetCpus() < 1 || o.GetMemoryMb() < 1 {
		return errors.New("a worker must offer processors and memory")
	}
	if _, err := JoinLabels(o.GetLabels()); err != nil {
		return fmt.Errorf("a worker's labels: %w", err)
	}
	return nil
}
