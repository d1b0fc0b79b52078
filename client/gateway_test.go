package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A flakyGateway fails at chosen moments, which a real one cannot be made to do. The suite in
// test/ drives the client against the real one. Here a job's result is its own code.
type flakyGateway struct {
	sandqv1.UnimplementedSandqServiceServer
	mu sync.Mutex
	// faults says, for each moment at which a call could fail, whether it does.
	faults   []bool
	requests []string
	jobs     []string
	closed   bool
	file     []byte
}

func serve(t *testing.T, g *flakyGateway, config client.Config) *client.Client {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.MaxRecvMsgSize(sandqv1.MaxRequestBytes))
	sandqv1.RegisterSandqServiceServer(server, g)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	config.Address, config.APIKey = listener.Addr().String(), "key"
	c, err := client.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func (g *flakyGateway) fault() error {
	if len(g.faults) == 0 {
		return nil
	}
	fails := g.faults[0]
	if g.faults = g.faults[1:]; fails {
		return status.Error(codes.Unavailable, "restarting")
	}
	return nil
}

func (g *flakyGateway) RunExecution(_ context.Context, job *sandqv1.Job) (*sandqv1.Execution, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.requests = append(g.requests, job.RequestId)
	return &sandqv1.Execution{}, g.fault()
}

func (g *flakyGateway) AddBatchJobs(stream sandqv1.SandqService_AddBatchJobsServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.fault(); err != nil {
		return err
	}
	if int(request.Offset) > len(g.jobs) {
		return status.Error(codes.FailedPrecondition, "a gap")
	}
	if request.OversizeJobBytes > 0 {
		request.Jobs = []*sandqv1.Job{{Code: "oversize"}}
	}
	for i, job := range request.Jobs {
		if int(request.Offset)+i == len(g.jobs) {
			g.jobs = append(g.jobs, job.Code)
		}
	}
	g.closed = g.closed || request.Close
	if err := g.fault(); err != nil { // Stored, but the acknowledgement is lost.
		return err
	}
	return stream.SendAndClose(&sandqv1.Batch{})
}

func (g *flakyGateway) StreamBatchResults(r *sandqv1.StreamBatchResultsRequest, stream sandqv1.SandqService_StreamBatchResultsServer) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, code := range g.jobs[r.Offset:] {
		if err := g.fault(); err != nil {
			return err
		}
		executions := []*sandqv1.Execution{{Result: &sandqv1.Result{Stdout: code}}}
		if err := stream.Send(&sandqv1.StreamBatchResultsResponse{Executions: executions}); err != nil {
			return err
		}
	}
	return nil
}

func (g *flakyGateway) UploadFile(stream sandqv1.SandqService_UploadFileServer) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var file []byte
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			g.file = file
			return stream.SendAndClose(&sandqv1.File{})
		}
		if err == nil {
			err = g.fault()
		}
		if err != nil {
			return err
		}
		file = append(file, chunk.Data...)
	}
}

func (g *flakyGateway) DownloadFile(_ *sandqv1.DownloadFileRequest, stream sandqv1.SandqService_DownloadFileServer) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The chunks differ from one attempt to the next.
	for rest, size := g.file, 100_000+len(g.faults); len(rest) > 0; rest = rest[min(size, len(rest)):] {
		if err := g.fault(); err != nil {
			return err
		}
		if err := stream.Send(&sandqv1.FileChunk{Data: rest[:min(size, len(rest))]}); err != nil {
			return err
		}
	}
	return nil
}
