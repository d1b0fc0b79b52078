//go:build !cgo

package python

// Missing says why this build cannot analyse Python, if it cannot.
const Missing = "is Python, for which this gateway has no parser: its operator must build it with cgo, as make build does"

func parse(string) (root *node, fault int) { return nil, 0 }
