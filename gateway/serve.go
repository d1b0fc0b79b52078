package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	frontend "github.com/sandq-dev/sandq/gateway/http"
	"github.com/sandq-dev/sandq/gateway/internal/inprocess"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// At shutdown calls get this long to end. Those that wait are then told to come back, and what
	// is left after as long again is cut off.
	grace = 2 * time.Second

	headerTimeout  = 10 * time.Second
	idleTimeout    = 10 * time.Minute
	maxHeaderBytes = 256 << 10
)

// Serve answers gRPC and HTTP on the two listeners until ctx ends or one of them fails, and closes
// both. It returns nil after an orderly shutdown. It may be called once.
func (g *Gateway) Serve(ctx context.Context, grpcListener, httpListener net.Listener) error {
	defer grpcListener.Close()
	defer httpListener.Close()
	s, status := g.service, health.NewServer()

	// What the calls rely on has to outlive them.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var chores sync.WaitGroup
	defer chores.Wait()
	defer stop()
	if err := s.bus.OnFinished(background, s.waiters.notify); err != nil {
		return err
	}
	s.startChores(background, &chores, status)

	local := inprocess.New(g.guard.unary, g.guard.stream)
	sandqv1.RegisterSandqServiceServer(local, s)
	healthv1.RegisterHealthServer(local, status)
	handler, err := frontend.New(background, local)
	if err != nil {
		return err
	}
	httpServer := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	grpcServer := g.grpcServer(status)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return served("gRPC", grpcServer.Serve(grpcListener)) })
	group.Go(func() error { return served("HTTP", httpServer.Serve(httpListener)) })
	<-ctx.Done()

	status.Shutdown()
	defer time.AfterFunc(grace, s.waiters.dismiss).Stop()
	defer time.AfterFunc(2*grace, func() {
		_ = httpServer.Close() // It reports only on the listener, which is closed by now.
		grpcServer.Stop()
	}).Stop()
	group.Go(func() error { return httpServer.Shutdown(background) })
	grpcServer.GracefulStop()
	return group.Wait()
}

func served(protocol string, err error) error {
	if err == nil || errors.Is(err, http.ErrServerClosed) || errors.Is(err, grpc.ErrServerStopped) {
		return nil
	}
	return fmt.Errorf("serving %s: %w", protocol, err)
}

func (g *Gateway) grpcServer(status *health.Server) *grpc.Server {
	server := grpc.NewServer(
		grpc.StreamInterceptor(g.guard.stream),
		grpc.MaxRecvMsgSize(sandqv1.MaxRequestBytes),
		grpc.MaxSendMsgSize(sandqv1.MaxReplyBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(headerTimeout),
		// A caller may wait in silence for days, so both sides need pings to notice the other gone.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	sandqv1.RegisterSandqServiceServer(asStreams{server}, g.service)
	fleetv1.RegisterBlobServiceServer(asStreams{server}, &blobService{store: g.service.store, keys: g.keys})
	healthv1.RegisterHealthServer(asStreams{server}, status)
	reflection.Register(server)
	return server
}

// asStreams registers unary methods as streams of one message, which they are on the wire. A unary
// interceptor runs only after the request has been read and decoded. This way a caller without a
// key is turned away before it can make the gateway hold anything.
type asStreams struct{ server *grpc.Server }

func (r asStreams) RegisterService(desc *grpc.ServiceDesc, service any) {
	streams := *desc
	streams.Methods, streams.Streams = nil, slices.Clone(desc.Streams)
	for _, method := range desc.Methods {
		streams.Streams = append(streams.Streams, grpc.StreamDesc{
			StreamName: method.MethodName,
			Handler: func(service any, stream grpc.ServerStream) error {
				reply, err := method.Handler(service, stream.Context(), stream.RecvMsg, nil)
				if err != nil {
					return err
				}
				return stream.SendMsg(reply)
			},
		})
	}
	r.server.RegisterService(&streams, service)
}
