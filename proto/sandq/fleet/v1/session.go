package fleetv1

import "cmp"

// WhySessionEnded is for the outcome of the execution that was a session.
func (o *Outcome) WhySessionEnded() string {
	return cmp.Or(o.GetMessage(), "the reason is no longer stored")
}
