package bus_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/bus"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const consumers = "$JS.API.CONSUMER."

func receive[T any](t *testing.T, from <-chan T) (got T) {
	t.Helper()
	select {
	case got = <-from:
	case <-time.After(patience):
		t.Fatal("nothing arrived")
	}
	return got
}

// collect gives a handler, and what it is called with.
func collect[T any]() (func(T), <-chan T) {
	all := make(chan T, 1000)
	return func(message T) { all <- message }, all
}

func to(id uuid.UUID, topic string) string {
	return fmt.Sprintf("sandq.to.%x.%x.%s", id[:8], id[8:], topic)
}
func from(id uuid.UUID, topic string) string {
	return fmt.Sprintf("sandq.from.%x.%x.%s", id[:8], id[8:], topic)
}

// A pair is a fleet with a scheduler's ear, a worker that behaves, and the connection of another.
type pair struct {
	*fleet
	good, other     *bus.Bus
	goodID, otherID uuid.UUID
	// rude has the other's credentials.
	rude       *nats.Conn
	heartbeats <-chan *fleetv1.Heartbeat
	reports    <-chan *fleetv1.Reports
}

func newPair(t *testing.T) *pair {
	t.Helper()
	p := &pair{fleet: newFleet(t)}
	onHeartbeat, heartbeats := collect[*fleetv1.Heartbeat]()
	onReports, reports := collect[*fleetv1.Reports]()
	require.NoError(t, errors.Join(p.control.OnHeartbeat(t.Context(), onHeartbeat), p.control.OnReports(t.Context(), "scheduler", onReports)))
	p.heartbeats, p.reports = heartbeats, reports
	p.good, p.goodID = p.worker("good")
	p.other, p.otherID = p.worker("other")
	p.rude = p.raw("other", nats.CustomInboxPrefix(fmt.Sprintf("sandq.to.%x.inbox", p.otherID[:8])))
	return p
}

func (p *pair) requireRefused(subject string) {
	p.t.Helper()
	require.NoError(p.t, p.rude.Flush())
	require.ErrorIs(p.t, p.rude.LastError(), nats.ErrPermissionViolation, subject)
	require.ErrorContains(p.t, p.rude.LastError(), fmt.Sprintf("%q", subject))
}

// create makes the other's own consumer, with whatever else its configuration is to say.
func (p *pair) create(config, reply string) (subject string, request []byte) {
	filter := fmt.Sprintf("sandq.to.%x.*.assignments", p.otherID[:8])
	subject = fmt.Sprintf(consumers+"CREATE.SANDQ_ASSIGNMENTS.%x.%s", p.otherID[:8], filter)
	request = fmt.Appendf(nil, `{"stream_name": "SANDQ_ASSIGNMENTS", "config": {"mem_storage": true, "filter_subject": %q%s}}`, filter, config)
	if reply != "" {
		require.NoError(p.t, p.rude.PublishRequest(subject, reply, request))
	}
	return subject, request
}

func TestAWorkerCanNeitherReadNorWriteBeyondItsOwnSubjects(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	good := fmt.Sprintf("%x", p.goodID[:8])
	theirs := []string{
		to(p.goodID, "assignments"), to(p.goodID, "directive"), to(p.goodID, "inquiry"), "sandq.to." + good + ".inbox.x",
		from(p.goodID, "heartbeat"), from(p.goodID, "reports"), from(p.goodID, "answer.x"), to(p.goodID, "runtime.x"),
		"sandq.submitted", "sandq.finished", "sandq.cancelled", "_INBOX.x",
	}
	for _, subject := range append(theirs, ">", "sandq.>", "sandq.to.*.*.assignments", "$JS.>", "$SYS.>") {
		_, err := p.rude.SubscribeSync(subject)
		require.NoError(t, err)
		p.requireRefused(subject)
	}
	for _, subject := range append(theirs, "sandq.all.rollcall", to(p.otherID, "assignments"),
		consumers+"MSG.NEXT.SANDQ_ASSIGNMENTS."+good, consumers+"MSG.NEXT.SANDQ_RESULTS.scheduler", consumers+"DELETE.SANDQ_ASSIGNMENTS."+good,
		consumers+"CREATE.SANDQ_ASSIGNMENTS", consumers+"LIST.SANDQ_ASSIGNMENTS", "$JS.ACK.SANDQ_ASSIGNMENTS."+good+".1.1.1.1.0",
		fmt.Sprintf(consumers+"CREATE.SANDQ_ASSIGNMENTS.%x.sandq.to.%s.*.assignments", p.otherID[:8], good),
		fmt.Sprintf(consumers+"CREATE.SANDQ_ASSIGNMENTS.%s.sandq.to.%x.*.assignments", good, p.otherID[:8]),
		"$JS.API.STREAM.CREATE.SANDQ_ASSIGNMENTS", "$JS.API.STREAM.MSG.GET.SANDQ_ASSIGNMENTS", "$JS.API.STREAM.PURGE.SANDQ_RESULTS") {
		require.NoError(t, p.rude.Publish(subject, nil))
		p.requireRefused(subject)
	}

	const reply = "$JS.API.STREAM.DELETE.SANDQ_RESULTS"
	p.create("", reply)
	require.NoError(t, p.rude.Flush())
	require.ErrorContains(t, p.rude.LastError(), reply)

	for config, refused := range map[string]bool{
		``: false, `, "filter_subject": "sandq.to.*.*.assignments"`: true, `, "durable_name": "` + good + `"`: true,
		`, "filter_subjects": ["` + to(p.goodID, "assignments") + `"]`: true,
	} {
		subject, request := p.create(config, "")
		answer, err := p.rude.Request(subject, request, patience)
		require.NoError(t, err)
		if refused {
			require.Contains(t, string(answer.Data), `"error"`, config)
		} else {
			require.NotContains(t, string(answer.Data), `"error"`)
		}
	}
}

func TestAWorkerCannotTakeAnothersIDOrName(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	beat := func(id uuid.UUID, name string) *fleetv1.Heartbeat {
		return &fleetv1.Heartbeat{WorkerId: id[:], Offer: &fleetv1.Offer{Name: name}}
	}
	p.other.Heartbeat(p.goodID, beat(p.goodID, "good"))
	p.other.Heartbeat(p.otherID, beat(p.goodID, "good"))
	p.other.Heartbeat(p.otherID, beat(p.otherID, "good"))
	p.other.Heartbeat(p.otherID, beat(p.otherID, "other"))
	require.Equal(t, "other", receive(t, p.heartbeats).GetOffer().GetName())

	one := &fleetv1.Reports{Reports: []*fleetv1.Report{{Number: 1}}}
	p.other.Report(p.goodID, one)
	subject := from(p.otherID, "reports")
	require.NoError(t, p.rude.Publish(subject, append([]byte(subject+" \x0a\x10"), p.goodID[:]...))) // Field 1 is the id.
	require.NoError(t, p.rude.Flush())
	p.other.Report(p.otherID, one)
	require.Equal(t, p.otherID[:], receive(t, p.reports).GetWorkerId())
}

func TestWhatAWorkerHasTheServerSendElsewhereIsDropped(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	onDirective, directives := collect[*fleetv1.Directive]()
	require.NoError(t, p.good.OnDirective(t.Context(), p.goodID, onDirective))
	assignments, witness := follow(t, p.good, p.goodID), p.raw("credentials")
	subject, request := p.create("", "")
	_, err := p.rude.Request(subject, request, patience)
	require.NoError(t, err)

	pull := fmt.Sprintf(consumers+"MSG.NEXT.SANDQ_ASSIGNMENTS.%x", p.otherID[:8])
	for _, target := range []string{to(p.goodID, "assignments"), to(p.goodID, "directive"), from(p.goodID, "heartbeat"), from(p.goodID, "reports")} {
		// The witness shows that the server really does send a status, a job and JSON there.
		seen, err := witness.SubscribeSync(target)
		require.NoError(t, errors.Join(err, witness.Flush()))
		for _, divert := range []func(){
			func() {
				require.NoError(t, p.rude.PublishRequest(pull, target, []byte(`{"batch": 1, "no_wait": true}`)))
			},
			func() {
				p.control.Assign(p.otherID, []*fleetv1.Assignment{{Number: 666}})
				require.NoError(t, p.rude.PublishRequest(pull, target, []byte("1")))
			},
			func() { p.create("", target) },
		} {
			divert()
			_, err = seen.NextMsg(patience)
			require.NoError(t, err, target)
		}
	}

	p.control.Assign(p.goodID, []*fleetv1.Assignment{{Number: 1}})
	p.control.Direct(p.goodID, &fleetv1.Directive{Issued: 1})
	p.good.Heartbeat(p.goodID, &fleetv1.Heartbeat{WorkerId: p.goodID[:], Offer: &fleetv1.Offer{Name: "good"}})
	p.good.Report(p.goodID, &fleetv1.Reports{Reports: []*fleetv1.Report{{Number: 1}}})
	require.EqualValues(t, 1, receive(t, assignments).GetNumber())
	require.EqualValues(t, 1, receive(t, directives).GetIssued())
	require.Equal(t, "good", receive(t, p.heartbeats).GetOffer().GetName())
	require.Len(t, receive(t, p.reports).GetReports(), 1)
}

func TestOnlyTheWorkerThatIsAskedCanAnswer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	listen := func(b *bus.Bus, version string) {
		require.NoError(t, errors.Join(b.OnDescribe(ctx, []*sandqv1.Runtime{{Name: "python", Digest: "1", Version: version}}),
			b.OnInquiry(ctx, p.goodID, func(*fleetv1.Inquiry) *sandqv1.Progress { return &sandqv1.Progress{} }), b.Ping(ctx)))
	}
	listen(p.other, "false")
	_, err := p.control.AskAbout(ctx, p.goodID, "python", "1")
	require.ErrorIs(t, err, nats.ErrNoResponders)
	_, err = p.control.Inquire(ctx, p.goodID, &fleetv1.Inquiry{})
	require.ErrorIs(t, err, nats.ErrNoResponders)

	listen(p.good, "true")
	runtime, err := p.control.AskAbout(ctx, p.goodID, "python", "1")
	require.NoError(t, err)
	require.Equal(t, "true", runtime.GetVersion())
	_, err = p.control.Inquire(ctx, p.goodID, &fleetv1.Inquiry{})
	require.NoError(t, err)
}

func TestWorkersGetTheirJobsBeforeAnySchedulerAndWithSharedCredentials(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	first, firstID := f.worker("twin")
	firsts := follow(t, first, firstID)
	requireDelivery(t, f.control, firstID, firsts)

	require.NoError(t, f.control.OnReports(t.Context(), "scheduler", func(*fleetv1.Reports) {}))
	js, err := jetstream.New(f.raw("credentials"))
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		consumer, err := js.Consumer(t.Context(), "SANDQ_ASSIGNMENTS", fmt.Sprintf("%x", firstID[:8]))
		return err == nil && consumer.CachedInfo().NumWaiting > 0
	}, patience, 20*time.Millisecond)

	second, secondID := f.worker("twin")
	seconds := follow(t, second, secondID)
	require.NoError(t, second.Ping(t.Context()))
	for number := uint64(2); number < 10; number++ {
		f.control.Assign(secondID, []*fleetv1.Assignment{{Number: number + 100}})
		f.control.Assign(firstID, []*fleetv1.Assignment{{Number: number}})
		require.Equal(t, number+100, receive(t, seconds).GetNumber())
		for got := uint64(0); got != number; {
			got = receive(t, firsts).GetNumber()
			require.LessOrEqual(t, got, number)
		}
	}
}
