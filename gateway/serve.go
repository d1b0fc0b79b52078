package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/sandq-dev/sandq/gateway/internal/inprocess"
	"github.com/sandq-dev/sandq/internal/monitor"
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
	chores.Go(func() { g.summarise(background) })

	local := inprocess.New()
	sandqv1.RegisterSandqServiceServer(g.guard.before(local), s)
	healthv1.RegisterHealthServer(g.guard.before(local), status)
	handler, err := g.routes(background, local)
	if err != nil {
		return err
	}
	httpServer := &http.Server{
		Handler:           g.proxies.before(handler),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	grpcServer := g.grpcServer(status)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return served("gRPC", grpcServer.Serve(grpcListener)) })
	group.Go(func() error { return served("HTTP", httpServer.Serve(httpListener)) })
	defer monitor.Require(s.ready)()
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
		grpc.ForceServerCodecV2(boundedCodec{encoding.GetCodecV2(protocodec.Name)}),
		grpc.InTapHandle(g.proxies.tap),
		grpc.MaxRecvMsgSize(sandqv1.MaxRequestBytes),
		grpc.MaxSendMsgSize(sandqv1.MaxReplyBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(headerTimeout),
		// A caller may wait in silence for days, so both sides need pings to notice the other gone.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	guarded := g.guard.before(server)
	sandqv1.RegisterSandqServiceServer(guarded, g.service)
	fleetv1.RegisterBlobServiceServer(guarded, &blobService{store: g.service.store, keys: g.keys})
	healthv1.RegisterHealthServer(guarded, status)
	reflection.Register(struct {
		grpc.ServiceRegistrar
		reflection.ServiceInfoProvider
	}{guarded, server})
	return server
}
