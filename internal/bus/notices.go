package bus

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/types/known/emptypb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const (
	submittedSubject = "sandq.submitted"
	cancelledSubject = "sandq.cancelled"
	finishedSubject  = "sandq.finished"

	batchIDsPerMessage = 10_000
)

var submitted = stream{"SANDQ_SUBMITTED", submittedSubject, 64 << 20}

// Submitted tells the scheduler of jobs that have been committed.
func (b *Bus) Submitted(notice *fleetv1.Submitted) { b.publish(submittedSubject, notice) }

// OnSubmitted passes notices to handle until ctx ends. No two schedulers may use the same name.
func (b *Bus) OnSubmitted(ctx context.Context, name string, handle func(*fleetv1.Submitted)) error {
	deliver := decoding(b, submittedSubject, func(_ *nats.Msg, notice *fleetv1.Submitted) { handle(notice) })
	return consumer{bus: b, stream: submitted, filter: submittedSubject, name: name, deliver: deliver}.start(ctx)
}

// Cancelled tells the scheduler that a request to cancel has been committed, for it to look up.
func (b *Bus) Cancelled() { b.publish(cancelledSubject, &emptypb.Empty{}) }

// OnCancelled calls handle after each Cancelled, until ctx ends.
func (b *Bus) OnCancelled(ctx context.Context, handle func()) error {
	return subscribe(ctx, b, cancelledSubject, func(*emptypb.Empty) { handle() })
}

// Finished tells every gateway of endings that have been committed, in as many messages as it takes.
func (b *Bus) Finished(notice *fleetv1.Finished) {
	for executions := range split(notice.GetExecutions()) {
		b.publish(finishedSubject, &fleetv1.Finished{Executions: executions})
	}
	for ids := range slices.Chunk(notice.GetBatchIds(), batchIDsPerMessage) {
		b.publish(finishedSubject, &fleetv1.Finished{BatchIds: ids})
	}
	for ids := range slices.Chunk(notice.GetOpenedSessions(), batchIDsPerMessage) {
		b.publish(finishedSubject, &fleetv1.Finished{OpenedSessions: ids})
	}
}

// OnFinished passes notices to handle, one at a time, until ctx ends.
func (b *Bus) OnFinished(ctx context.Context, handle func(*fleetv1.Finished)) error {
	return subscribe(ctx, b, finishedSubject, handle)
}
