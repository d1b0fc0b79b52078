package fleetv1

import (
	"cmp"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// WhySessionEnded words the outcome of the execution that was a session.
func (o *Outcome) WhySessionEnded() string {
	if o.GetState() == sandqv1.State_CANCELLED {
		return "it was closed"
	}
	return cmp.Or(o.GetMessage(), "the reason is no longer stored")
}
