// Package fleetv1 owns what sandq's own processes say to one another, and the stored form of jobs.
package fleetv1

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const maxNameBytes = 255

// Check tells why no job could be given to a worker with this offer. The name matters because it
// is stored as text, where an empty one stands for no worker.
func (o *Offer) Check() error {
	if name := o.GetName(); name == "" || !storable(name) {
		return fmt.Errorf("a worker's name must be 1 to %d bytes of printable text", maxNameBytes)
	}
	if o.GetCpus() < 1 || o.GetMemoryMb() < 1 {
		return errors.New("a worker must offer processors and memory")
	}
	for _, runtime := range o.GetRuntimes() {
		if !storable(runtime.GetName()) || !storable(runtime.GetDigest()) || !storable(runtime.GetLanguage()) {
			return fmt.Errorf("a runtime's name, language and digest must each be up to %d bytes of printable text", maxNameBytes)
		}
	}
	if _, err := JoinLabels(o.GetLabels()); err != nil {
		return fmt.Errorf("a worker's labels: %w", err)
	}
	return nil
}

func storable(text string) bool {
	return len(text) <= maxNameBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// Offered is a runtime as an Offer has it.
func Offered(r *sandqv1.Runtime) *Runtime {
	return &Runtime{Name: r.GetName(), Version: r.GetVersion(), Digest: r.GetDigest(), Language: r.GetLanguage(), Source: r.GetSource(), Compiled: r.GetCompiled()}
}
