package bus

import (
	"context"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/emptypb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A subject that ends in a dot takes a worker's id, so that permissions can be given per worker.
const (
	assignmentsSubject = "sandq.assignments."
	reportsSubject     = "sandq.results."
	heartbeatSubject   = "sandq.heartbeat."
	directiveSubject   = "sandq.directive."
	inquirySubject     = "sandq.inquiry."
	rollCallSubject    = "sandq.rollcall"
)

var (
	assignments = stream{"SANDQ_ASSIGNMENTS", assignmentsSubject + "*", 256 << 20}
	results     = stream{"SANDQ_RESULTS", reportsSubject + "*", 256 << 20}
)

// Assign sends a worker assignments, in as few messages as hold them.
func (b *Bus) Assign(worker uuid.UUID, all []*fleetv1.Assignment) {
	for group := range split(all) {
		b.publish(assignmentsSubject+worker.String(), &fleetv1.Assignments{Assignments: group})
	}
}

// OnAssignments passes a worker's assignments to handle until ctx ends.
func (b *Bus) OnAssignments(ctx context.Context, worker uuid.UUID, handle func(*fleetv1.Assignments)) error {
	return consume(ctx, b, assignments, assignmentsSubject+worker.String(), worker.String(), handle)
}

// Report sends the scheduler a worker's reports, in as few messages as hold them.
func (b *Bus) Report(worker uuid.UUID, all *fleetv1.Reports) {
	for group := range split(all.GetReports()) {
		b.publish(reportsSubject+worker.String(),
			&fleetv1.Reports{WorkerId: worker[:], Reports: group, Urgent: all.GetUrgent(), Draining: all.GetDraining()})
	}
}

// OnReports passes every worker's reports to handle until ctx ends. No two schedulers may use the
// same name.
func (b *Bus) OnReports(ctx context.Context, name string, handle func(*fleetv1.Reports)) error {
	return consume(ctx, b, results, results.subjects, name, handle)
}

// Heartbeat sends the scheduler a worker's sign of life.
func (b *Bus) Heartbeat(worker uuid.UUID, beat *fleetv1.Heartbeat) {
	b.publish(heartbeatSubject+worker.String(), beat)
}

// OnHeartbeat passes every worker's heartbeats to handle until ctx ends.
func (b *Bus) OnHeartbeat(ctx context.Context, handle func(*fleetv1.Heartbeat)) error {
	return subscribe(ctx, b, heartbeatSubject+"*", handle)
}

// Direct tells a worker what it should hold.
func (b *Bus) Direct(worker uuid.UUID, directive *fleetv1.Directive) {
	b.publish(directiveSubject+worker.String(), directive)
}

// OnDirective passes a worker's directives to handle until ctx ends.
func (b *Bus) OnDirective(ctx context.Context, worker uuid.UUID, handle func(*fleetv1.Directive)) error {
	return subscribe(ctx, b, directiveSubject+worker.String(), handle)
}

// CallRoll asks every worker for a heartbeat now, so that a new leader need not wait for them.
func (b *Bus) CallRoll() { b.publish(rollCallSubject, &emptypb.Empty{}) }

// OnRollCall calls handle after each CallRoll, until ctx ends.
func (b *Bus) OnRollCall(ctx context.Context, handle func()) error {
	return subscribe(ctx, b, rollCallSubject, func(*emptypb.Empty) { handle() })
}
