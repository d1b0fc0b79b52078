package bus

import (
	"context"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/types/known/emptypb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const (
	assignmentsTopic = "assignments"
	reportsTopic     = "reports"
	heartbeatTopic   = "heartbeat"
	directiveTopic   = "directive"
	rollCallSubject  = toAll + "rollcall"
)

var (
	assignments = stream{"SANDQ_ASSIGNMENTS", assignmentsOf("*"), 256 << 20}
	results     = stream{"SANDQ_RESULTS", fromWorker + "*.*." + reportsTopic, 256 << 20}
)

func assignmentsOf(owner string) string { return toWorker + owner + ".*." + assignmentsTopic }

// Assign sends a worker assignments, in as few messages as hold them.
func (b *Bus) Assign(worker uuid.UUID, all []*fleetv1.Assignment) {
	for group := range split(all) {
		b.publish(subjectOf(toWorker, worker, assignmentsTopic), &fleetv1.Assignments{Assignments: group})
	}
}

// OnAssignments passes a worker's assignments to handle until ctx ends. A right can name a consumer
// only in full, so all of an owner's incarnations use the same, and each drops what was another's.
func (b *Bus) OnAssignments(ctx context.Context, worker uuid.UUID, handle func(*fleetv1.Assignments)) error {
	deliver := decoding(b, subjectOf(toWorker, worker, assignmentsTopic), func(_ *nats.Msg, group *fleetv1.Assignments) { handle(group) })
	return consumer{bus: b, stream: assignments, filter: assignmentsOf(owner(worker)), name: owner(worker), deliver: deliver}.start(ctx)
}

// Report sends the scheduler a worker's reports, in as few messages as hold them.
func (b *Bus) Report(worker uuid.UUID, all *fleetv1.Reports) {
	for group := range split(all.GetReports()) {
		b.publish(subjectOf(fromWorker, worker, reportsTopic),
			&fleetv1.Reports{WorkerId: worker[:], Reports: group, Urgent: all.GetUrgent(), Draining: all.GetDraining()})
	}
}

// OnReports passes every worker's reports to handle until ctx ends, each from the worker that it
// names. No two schedulers may use the same name.
func (b *Bus) OnReports(ctx context.Context, name string, handle func(*fleetv1.Reports)) error {
	// Workers cannot make their stream. A consumer of nothing sees that it is there.
	keeper := consumer{bus: b, stream: assignments, filter: assignmentsOf(name), name: name, deliver: func(*nats.Msg) {}}
	kept := make(chan error, 1)
	go func() { kept <- keeper.start(ctx) }()
	deliver := decoding(b, results.subjects, func(m *nats.Msg, reports *fleetv1.Reports) {
		if _, ok := b.sender(m, reportsTopic, reports.GetWorkerId()); ok {
			handle(reports)
		}
	})
	if err := (consumer{bus: b, stream: results, filter: results.subjects, name: name, deliver: deliver}).start(ctx); err != nil {
		return err
	}
	return <-kept
}

// Heartbeat sends the scheduler a worker's sign of life.
func (b *Bus) Heartbeat(worker uuid.UUID, beat *fleetv1.Heartbeat) {
	b.publish(subjectOf(fromWorker, worker, heartbeatTopic), beat)
}

// OnHeartbeat passes every worker's heartbeats to handle until ctx ends, each from the worker whose
// id and name it has.
func (b *Bus) OnHeartbeat(ctx context.Context, handle func(*fleetv1.Heartbeat)) error {
	const subject = fromWorker + "*.*." + heartbeatTopic
	return b.listen(ctx, subject, decoding(b, subject, func(m *nats.Msg, beat *fleetv1.Heartbeat) {
		switch worker, ok := b.sender(m, heartbeatTopic, beat.GetWorkerId()); {
		case !ok:
		case worker.Version() == named && owner(worker) != owner(idFor(beat.GetOffer().GetName())):
			b.log.Warn("dropped a heartbeat under a name that is not its sender's", "worker_id", worker)
		default:
			handle(beat)
		}
	}))
}

// sender tells whether a message came on the subject of the worker that it claims to be from.
func (b *Bus) sender(m *nats.Msg, topic string, claimed []byte) (uuid.UUID, bool) {
	worker, err := uuid.FromBytes(claimed)
	if err != nil || m.Subject != subjectOf(fromWorker, worker, topic) {
		b.log.Warn("dropped a message under an id that is not its sender's", "subject", m.Subject)
		return uuid.Nil, false
	}
	return worker, true
}

// Direct tells a worker what it should hold.
func (b *Bus) Direct(worker uuid.UUID, directive *fleetv1.Directive) {
	b.publish(subjectOf(toWorker, worker, directiveTopic), directive)
}

// OnDirective passes a worker's directives to handle until ctx ends.
func (b *Bus) OnDirective(ctx context.Context, worker uuid.UUID, handle func(*fleetv1.Directive)) error {
	return subscribe(ctx, b, subjectOf(toWorker, worker, directiveTopic), handle)
}

// CallRoll asks every worker for a heartbeat now, so that a new leader need not wait for them.
func (b *Bus) CallRoll() { b.publish(rollCallSubject, &emptypb.Empty{}) }

// OnRollCall calls handle after each CallRoll, until ctx ends.
func (b *Bus) OnRollCall(ctx context.Context, handle func()) error {
	return subscribe(ctx, b, rollCallSubject, func(*emptypb.Empty) { handle() })
}
