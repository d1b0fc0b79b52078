package fleetv1

import (
	"cmp"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// WhySessionEnded is for the outcome of the execution that was a session, which is empty once that has expired.
func (o *Outcome) WhySessionEnded() string {
	if o.GetState() == sandqv1.State_STATE_UNSPECIFIED {
		return "the reason is no longer stored"
	}
	return cmp.Or(o.GetMessage(), "its execution is "+o.GetState().String())
}
