package worker

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// The network here may deliver any assignment or directive ever sent, any number of times.
func TestNoDeliveryOrderRunsAnAssignmentTwiceOrDropsAnOpenOne(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		l := newLedger()
		issued, open, admitted := uint64(1), map[uint64]bool{1: true}, map[uint64]bool{}
		var directives []*fleetv1.Directive
		direct := func() {
			directives = append(directives, &fleetv1.Directive{Issued: issued, Hold: slices.Collect(maps.Keys(open))})
		}
		direct()
		t.Repeat(map[string]func(*rapid.T){
			"issue": func(*rapid.T) {
				issued++
				open[issued] = true
			},
			"settle": func(t *rapid.T) { delete(open, rapid.Uint64Range(1, issued).Draw(t, "number")) },
			"direct": func(*rapid.T) { direct() },
			"deliver an assignment": func(t *rapid.T) {
				number := rapid.Uint64Range(1, issued).Draw(t, "number")
				if l.admit(&attempt{assignment: &fleetv1.Assignment{Number: number}}) {
					require.False(t, admitted[number], "ran twice")
					admitted[number] = true
				}
				require.False(t, open[number] && l.held[number] == nil, "dropped an open assignment")
			},
			"deliver a directive": func(t *rapid.T) {
				for _, a := range l.settle(directives[rapid.IntRange(0, len(directives)-1).Draw(t, "directive")]) {
					require.False(t, open[a.assignment.GetNumber()], "let go of an open assignment")
				}
			},
		})
		l.settle(&fleetv1.Directive{Issued: issued})
		require.Empty(t, l.held)
		require.Empty(t, l.awaited)
	})
}
