package gateway

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A print waits this long at most for a follower's next call to flush, and as long for its next
// look. With the worker's own interval between them, that is within a second.
const followInterval = 200 * time.Millisecond

func (s *service) StreamOutput(request *sandqv1.StreamOutputRequest, stream sandqv1.SandqService_StreamOutputServer) error {
	ctx := stream.Context()
	id, err := readID("execution", request.GetId())
	if err != nil {
		return err
	}
	r := &outputReader{store: s.store, id: id, send: stream.Send, at: &sandqv1.OutputOffset{}}
	if proto.Merge(r.at, request.GetOffset()); r.at.Attempt < 0 || r.at.Stdout < 0 || r.at.Stderr < 0 {
		return check.Faultf("offset", "is negative; give the end of the last piece that you have, or nothing")
	}
	woken, stop := s.waiters.executions.watch(id)
	defer stop()
	if r.execution, err = s.store.Execution(ctx, callerOf(ctx).scope, id); err != nil {
		return err
	}
	lineBuffered := (&fleetv1.Spec{Limits: r.execution.Head.GetLimits()}).Long()
	for r.execution.Outcome == nil {
		worker, ended, err := s.store.Holder(ctx, id)
		if err != nil {
			return err
		}
		if ended {
			if r.execution, err = s.store.Execution(ctx, callerOf(ctx).scope, id); err != nil {
				return err
			}
			break
		}
		if worker != uuid.Nil && !lineBuffered {
			go s.inquire(context.WithoutCancel(ctx), worker, &fleetv1.Inquiry{ExecutionId: id[:], Flush: true})
		}
		if err := r.sendStored(ctx); err != nil || !request.GetFollow() {
			return err
		}
		tick := time.AfterFunc(followInterval, func() { nudge(woken, nil) })
		_, err = s.waiters.await(ctx, woken, id)
		if tick.Stop(); err != nil {
			return err
		}
	}
	if r.execution.Head.GetEraseTime() != nil {
		return fmt.Errorf("execution %s: %w", id, store.ErrContentGone)
	}
	return r.sendRest(ctx)
}

// An outputReader sends an execution's output from two sources, which may overlap and may both have
// gaps: the pieces that were stored while it ran, and the result of its last attempt.
type outputReader struct {
	store     *store.Store
	id        uuid.UUID
	execution store.Execution
	send      func(*sandqv1.OutputPiece) error
	at        *sandqv1.OutputOffset
}

func (r *outputReader) sendStored(ctx context.Context) error {
	for {
		pieces, err := r.store.Output(ctx, r.id, r.at)
		if err != nil || len(pieces) == 0 {
			return err
		}
		for _, p := range pieces {
			if p.Attempt == r.execution.Head.GetAttempt() {
				err = r.sendResult(ctx, p.Stream, p.Start)
			}
			if err == nil {
				err = r.sendPiece(p)
			}
			if err != nil {
				return err
			}
		}
	}
}

func (r *outputReader) sendRest(ctx context.Context) error {
	if err := r.sendStored(ctx); err != nil {
		return err
	}
	if err := r.sendResult(ctx, sandqv1.Stream_STDOUT, math.MaxInt64); err != nil {
		return err
	}
	return r.sendResult(ctx, sandqv1.Stream_STDERR, math.MaxInt64)
}

// sendResult sends what the result, if there is one, has of a stream between the reader's place
// and until.
func (r *outputReader) sendResult(ctx context.Context, stream sandqv1.Stream, until int64) error {
	outcome, attempt := r.execution.Outcome, r.execution.Head.GetAttempt()
	content, dropped := outcome.GetStdout(), outcome.GetStdoutDroppedBytes()
	if stream == sandqv1.Stream_STDERR {
		content, dropped = outcome.GetStderr(), outcome.GetStderrDroppedBytes()
	}
	if content.GetSize() == 0 || attempt < r.at.Attempt || attempt == r.at.Attempt && *r.place(stream) >= min(until, content.GetSize()+dropped) {
		return nil
	}
	var read int64
	return r.store.ReadContent(ctx, callerOf(ctx).scope.Tenant, content, chunkWriter(func(chunk *sandqv1.FileChunk) error {
		// What was dropped lay between the content's two halves.
		data := chunk.GetData()
		head := min(max(content.GetSize()/2-read, 0), int64(len(data)))
		pieces := []store.Piece{{Start: read, Data: data}}
		if dropped > 0 {
			pieces = []store.Piece{{Start: read, Data: data[:head]}, {Start: read + head + dropped, Data: data[head:]}}
		}
		read += int64(len(data))
		for _, p := range pieces {
			if p.Start >= until || len(p.Data) == 0 {
				continue
			}
			p.Attempt, p.Stream, p.Data = attempt, stream, p.Data[:min(int64(len(p.Data)), until-p.Start)]
			if err := r.sendPiece(p); err != nil {
				return err
			}
		}
		return nil
	}))
}

// sendPiece sends as much of a piece as lies past the reader's place.
func (r *outputReader) sendPiece(p store.Piece) error {
	if p.Attempt > r.at.Attempt {
		r.at = &sandqv1.OutputOffset{Attempt: p.Attempt}
	}
	place, stop := r.place(p.Stream), p.Start+int64(len(p.Data))
	if stop <= *place {
		return nil
	}
	piece := &sandqv1.OutputPiece{Stream: p.Stream, Data: p.Data[max(*place-p.Start, 0):], DroppedBytes: max(p.Start-*place, 0)}
	*place = stop
	piece.End = proto.CloneOf(r.at)
	return r.send(piece)
}

func (r *outputReader) place(stream sandqv1.Stream) *int64 {
	if stream == sandqv1.Stream_STDERR {
		return &r.at.Stderr
	}
	return &r.at.Stdout
}
