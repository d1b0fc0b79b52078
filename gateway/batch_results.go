package gateway

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A message is sent once it holds this much, so it passes that by one result at most.
const resultsMessageBytes = 1 << 20

func (s *service) StreamBatchResults(request *sandqv1.StreamBatchResultsRequest, stream sandqv1.SandqService_StreamBatchResultsServer) error {
	id, err := readID("batch", request.GetId())
	if err != nil {
		return err
	}
	if _, known := sandqv1.Order_name[int32(request.GetOrder())]; !known {
		return check.Faultf("order", "is %d; give BY_POSITION or BY_COMPLETION", request.GetOrder())
	}
	offset := request.GetOffset()
	if offset < 0 {
		return check.Faultf("offset", "is %d; give the number of results to pass over", offset)
	}
	ctx := stream.Context()
	woken, stop := s.waiters.batches.watch(id)
	defer stop()

	var told *sandqv1.Batch
	for {
		results, batch, err := s.store.BatchResults(ctx, callerOf(ctx).scope, id, request.GetOrder(), offset)
		if err != nil {
			return err
		}
		if len(results) > 0 || !proto.Equal(batch, told) {
			if err := s.sendResults(ctx, stream, results, batch); err != nil {
				return err
			}
		}
		told, offset = batch, offset+int32(len(results))
		if batch.GetClosed() && batch.GetFinished() == batch.GetSize() && offset >= batch.GetSize() {
			return nil
		}
		// A page that brought something may have been cut short. If it brought nothing, then whatever
		// has ended since the look began has left a wake.
		if len(results) > 0 && offset < batch.GetFinished() {
			continue
		}
		if _, err := s.waiters.await(ctx, woken, id); err != nil {
			return err
		}
	}
}

func (s *service) sendResults(ctx context.Context, stream sandqv1.SandqService_StreamBatchResultsServer, results []store.Execution, batch *sandqv1.Batch) error {
	message, size := &sandqv1.StreamBatchResultsResponse{Batch: batch}, 0
	for i, result := range results {
		if size >= resultsMessageBytes {
			if err := stream.Send(message); err != nil {
				return err
			}
			message, size = &sandqv1.StreamBatchResultsResponse{Batch: batch}, 0
		}
		execution, err := s.present(ctx, result)
		if err != nil {
			return err
		}
		message.Executions, size = append(message.Executions, execution), size+proto.Size(execution)
		// Or the page would keep every blob that was fetched for it.
		results[i] = store.Execution{}
	}
	return stream.Send(message)
}
