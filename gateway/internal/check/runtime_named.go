package check

import fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"

// Named gives the runtime that a checked Spec names, or nil.
func (r *Runtimes) Named(name string) *fleetv1.Runtime { return r.byName[name] }
