package bus_test

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/bus/bustest"
	"github.com/sandq-dev/sandq/internal/bus/embedded"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const patience = 30 * time.Second

func follow(t *testing.T, b *bus.Bus, worker uuid.UUID) <-chan *fleetv1.Assignment {
	t.Helper()
	arrived := make(chan *fleetv1.Assignment, 10_000)
	require.NoError(t, b.OnAssignments(t.Context(), worker, func(group *fleetv1.Assignments) {
		for _, a := range group.GetAssignments() {
			arrived <- a
		}
	}))
	return arrived
}

func TestGroupsTooLargeForOneMessageArriveWholeAndInOrder(t *testing.T) {
	t.Parallel()
	b, worker := bustest.New(t), uuid.New()
	arrived := follow(t, b, worker)
	filler := bytes.Repeat([]byte("x"), 700<<10)
	rapid.Check(t, func(t *rapid.T) {
		var sent []*fleetv1.Assignment
		for i, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 100, 260 << 10, len(filler)}), 0, 5).Draw(t, "sizes") {
			sent = append(sent, &fleetv1.Assignment{Number: uint64(i), Spec: filler[:size]})
		}
		b.Assign(worker, sent)
		for _, want := range sent {
			select {
			case got := <-arrived:
				require.Equal(t, want.GetNumber(), got.GetNumber())
				require.Len(t, got.GetSpec(), len(want.GetSpec()))
			case <-time.After(patience):
				t.Fatal("an assignment never arrived")
			}
		}
	})
}

func listen(t *testing.T, port int) *embedded.Server {
	t.Helper()
	server, err := embedded.Listen(t.TempDir(), port)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return server
}

func connect(t *testing.T, server *embedded.Server) (*bus.Bus, jetstream.JetStream) {
	t.Helper()
	b, err := bus.Connect(server.URL(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(b.Close)
	conn, err := nats.Connect(server.URL())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return b, js
}

func requireDelivery(t *testing.T, b *bus.Bus, worker uuid.UUID, arrived <-chan *fleetv1.Assignment) {
	t.Helper()
	require.Eventually(t, func() bool {
		b.Assign(worker, []*fleetv1.Assignment{{Number: 1}})
		return len(arrived) > 0
	}, patience, 20*time.Millisecond)
}

func TestConsumerOutlivesAServerThatForgetsEverything(t *testing.T) {
	t.Parallel()
	server, worker := listen(t, 0), uuid.New()
	b, _ := connect(t, server)
	arrived := follow(t, b, worker)

	port := server.Port()
	server.Close()
	require.Error(t, b.Ping(t.Context()))
	listen(t, port)
	requireDelivery(t, b, worker, arrived)
}

func TestConsumerOutlivesTheDeletionOfItsStream(t *testing.T) {
	t.Parallel()
	b, js := connect(t, listen(t, 0))
	worker := uuid.New()
	arrived := follow(t, b, worker)

	require.NoError(t, js.DeleteStream(t.Context(), "SANDQ_ASSIGNMENTS"))
	requireDelivery(t, b, worker, arrived)
}

func TestMessagesArriveWhileTheStreamCannotBeMade(t *testing.T) {
	t.Parallel()
	b, js := connect(t, listen(t, 0))
	const obstacle = "OBSTACLE"
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: obstacle, Subjects: []string{"sandq.to.*.*.assignments"}, Storage: jetstream.MemoryStorage})
	require.NoError(t, err)
	worker := uuid.New()
	requireDelivery(t, b, worker, follow(t, b, worker))

	require.NoError(t, js.DeleteStream(t.Context(), obstacle))
	require.Eventually(t, func() bool {
		stream, err := js.Stream(t.Context(), "SANDQ_ASSIGNMENTS")
		return err == nil && stream.CachedInfo().State.Consumers == 1
	}, patience, 20*time.Millisecond)
}

func TestAServerWithoutJetStreamIsRefused(t *testing.T) {
	t.Parallel()
	plain, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true})
	require.NoError(t, err)
	plain.Start()
	defer plain.Shutdown()
	require.True(t, plain.ReadyForConnections(patience))
	b, err := bus.Connect("", slog.New(slog.DiscardHandler), nats.InProcessServer(plain))
	require.NoError(t, err)
	defer b.Close()
	require.ErrorContains(t, b.OnAssignments(t.Context(), uuid.New(), func(*fleetv1.Assignments) {}), "needs JetStream")
}

func TestNATSKeepsNoJobOnceDeliveredOrUnwanted(t *testing.T) {
	t.Parallel()
	b, js := connect(t, listen(t, 0))
	worker := uuid.New()
	arrived := follow(t, b, worker)

	b.Assign(uuid.New(), []*fleetv1.Assignment{{Number: 1}})
	b.Assign(worker, []*fleetv1.Assignment{{Number: 2}})
	require.EqualValues(t, 2, (<-arrived).GetNumber())
	require.Eventually(t, func() bool {
		stream, err := js.Stream(t.Context(), "SANDQ_ASSIGNMENTS")
		return err == nil && stream.CachedInfo().State.Msgs == 0
	}, 10*time.Second, 20*time.Millisecond)
}
