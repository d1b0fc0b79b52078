package bus_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/bus/bustest"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// An interactive job makes three hops through a stream and one plain one.
func BenchmarkHop(b *testing.B) {
	bus, worker, arrived := bustest.New(b), uuid.New(), make(chan struct{})
	require.NoError(b, bus.OnAssignments(b.Context(), worker, func(*fleetv1.Assignments) { arrived <- struct{}{} }))
	require.NoError(b, bus.OnDirective(b.Context(), worker, func(*fleetv1.Directive) { arrived <- struct{}{} }))
	b.Run("stream", func(b *testing.B) {
		for b.Loop() {
			bus.Assign(worker, []*fleetv1.Assignment{{Number: 1}})
			<-arrived
		}
	})
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			bus.Direct(worker, &fleetv1.Directive{})
			<-arrived
		}
	})
}
