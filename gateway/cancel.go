package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// About as long as another transaction holds a job's row.
const blockedPause = 5 * time.Millisecond

func (s *service) CancelExecution(ctx context.Context, request *sandqv1.CancelExecutionRequest) (*sandqv1.Execution, error) {
	id, err := readID("execution", request.GetId())
	if err != nil {
		return nil, err
	}
	who := callerOf(ctx)
	cancelled, err := s.store.Cancel(ctx, who.actor, who.scope, id)
	if err != nil {
		return nil, err
	}
	s.announce(cancelled)
	return s.read(ctx, id)
}

func (s *service) CancelBatch(ctx context.Context, request *sandqv1.CancelBatchRequest) (*sandqv1.Batch, error) {
	id, err := readID("batch", request.GetId())
	if err != nil {
		return nil, err
	}
	who := callerOf(ctx)
	if err := s.store.CancelBatch(ctx, who.actor, who.scope, id); err != nil {
		return nil, err
	}
	s.batchChanged(id)
	if err := s.cancelPages(ctx, id); err != nil {
		return nil, err
	}
	return s.store.Batch(ctx, who.scope, id)
}

func (s *service) cancelPages(ctx context.Context, batch uuid.UUID) error {
	for {
		cancelled, progress, err := s.store.CancelPage(ctx, batch)
		if err != nil {
			return err
		}
		s.announce(cancelled)
		switch progress {
		case store.Through:
			return nil
		case store.Blocked:
			time.Sleep(blockedPause)
		case store.Advanced:
		}
	}
}

// finishCancels goes on with the cancels of batches whose caller or gateway went away. What it has
// no time for is left to its next turn.
func (s *service) finishCancels(ctx context.Context) error {
	batches, err := s.store.CancellingBatches(ctx)
	for _, id := range batches {
		if failure := s.cancelPages(ctx, id); ctx.Err() == nil {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// announce tells the scheduler and all who wait what a cancel did.
func (s *service) announce(cancelled store.Cancelled) {
	if cancelled.Flagged {
		s.bus.Cancelled()
	}
	s.announceEnded(cancelled.Ended...)
}

// announceEnded wakes all who wait for jobs that this gateway has ended.
func (s *service) announceEnded(ended ...*store.Ending) {
	if len(ended) == 0 {
		return
	}
	notice, told := &fleetv1.Finished{}, map[uuid.UUID]bool{}
	for _, e := range ended {
		notice.Executions = append(notice.Executions, &fleetv1.FinishedExecution{
			ExecutionId: e.ID[:], Outcome: e.Outcome, Attempt: e.Attempt, FinishTime: timestamppb.New(e.FinishTime),
		})
		if e.Batch != uuid.Nil && !told[e.Batch] {
			notice.BatchIds, told[e.Batch] = append(notice.BatchIds, e.Batch[:]), true
		}
	}
	s.bus.Finished(notice)
}
