// Package http owns the HTTP/JSON front end. It translates requests into calls of the gRPC service
// and decides nothing itself: keys, roles and limits are the service's to check.
package http

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/front"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	healthPath = "/healthz"
	filesPath  = "/v1/files"
)

type handler struct {
	mux *runtime.ServeMux
	// api refuses a request whose query does not fit the method. plain does not look.
	api, plain sandqv1.SandqServiceClient
	health     healthv1.HealthClient
	openAPI    []byte
}

// New makes the front end of the services behind conn. It passes the caller's address as the
// call's peer, so conn has to be within this process.
func New(ctx context.Context, conn grpc.ClientConnInterface) (http.Handler, error) {
	document, err := openAPIDocument()
	if err != nil {
		return nil, err
	}
	h := &handler{
		api:     sandqv1.NewSandqServiceClient(queryChecker{conn}),
		plain:   sandqv1.NewSandqServiceClient(conn),
		health:  healthv1.NewHealthClient(conn),
		openAPI: document,
	}
	h.mux = runtime.NewServeMux(
		// Whatever the content type, since curl's default is that of a form.
		runtime.WithMarshalerOption(runtime.MIMEWildcard, codec),
		runtime.WithDisablePathLengthFallback(),
		runtime.WithIncomingHeaderMatcher(func(string) (string, bool) { return "", false }),
		// The routes would replace what front.Context gave, and so leave the caller's trace.
		runtime.WithMetadata(func(ctx context.Context, _ *http.Request) metadata.MD {
			md, _ := metadata.FromOutgoingContext(ctx)
			return md
		}),
		runtime.WithWriteContentLength(),
		runtime.WithErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error) {
			fail(w, err)
		}),
		runtime.WithRoutingErrorHandler(noRoute),
	)
	err = errors.Join(
		sandqv1.RegisterSandqServiceHandlerClient(ctx, h.mux, h.api),
		h.mux.HandlePath(http.MethodPost, filesPath, h.upload),
		h.mux.HandlePath(http.MethodGet, filesPath+"/{id}", h.download),
		h.mux.HandlePath(http.MethodGet, "/v1/snapshots/{id}", h.downloadSnapshot),
		h.mux.HandlePath(http.MethodGet, "/v1/audit/bundle", h.downloadBundle),
		h.mux.HandlePath(http.MethodGet, "/v1/audit/entries:export", h.exportEntries),
		h.mux.HandlePath(http.MethodGet, "/v1/executions/{id}/receipt", h.downloadReceipt),
		h.mux.HandlePath(http.MethodGet, "/openapi.json", h.describe),
	)
	if err != nil {
		return nil, fmt.Errorf("setting up HTTP routes: %w", err)
	}
	return h, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == healthPath {
		h.reportHealth(w, r)
		return
	}
	ctx := front.Context(r, r.Header.Get("Authorization"))
	// Asking first means that no body is read, and no route is told of, without a key.
	if _, err := h.plain.GetCaller(ctx, &sandqv1.GetCallerRequest{KeyOnly: true}); err != nil {
		fail(w, err)
		return
	}
	if r.URL.Path != filesPath {
		if r.ContentLength > front.MaxBodyBytes {
			fail(w, status.Error(codes.InvalidArgument, errBodyTooLarge.Error()))
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, front.MaxBodyBytes)
	}
	h.mux.ServeHTTP(w, r.WithContext(withQuery(ctx, r)))
}

func (h *handler) reportHealth(w http.ResponseWriter, r *http.Request) {
	reply, err := h.health.Check(r.Context(), &healthv1.HealthCheckRequest{})
	if err == nil && reply.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		err = status.Error(codes.Unavailable, "the gateway cannot reach its database, or is shutting down")
	}
	if err != nil {
		fail(w, err)
		return
	}
	answer(w, http.StatusOK, reply)
}

func noRoute(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int) {
	refusal := status.Newf(codes.NotFound, "there is no route %s %s; GET /openapi.json lists them", r.Method, shorten(r.URL.EscapedPath()))
	answer(w, httpStatus, refusal.Proto())
}

func fail(w http.ResponseWriter, err error) {
	given := status.Convert(err)
	// A parser's error may repeat bytes of the request that are not text.
	refusal := given.Proto()
	refusal.Message = strings.ToValidUTF8(refusal.GetMessage(), "\uFFFD")
	if given.Code() == codes.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if delay := front.RetryDelay(err); delay > 0 {
		// The header knows only whole seconds.
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(delay.Seconds()))))
	}
	answer(w, runtime.HTTPStatusFromCode(given.Code()), refusal)
}

func answer(w http.ResponseWriter, httpStatus int, message proto.Message) {
	body, err := codec.Marshal(message)
	if err != nil {
		http.Error(w, "the reply could not be written as JSON", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", codec.ContentType(message))
	w.WriteHeader(httpStatus)
	_, _ = w.Write(body) // The caller has gone, and there is nobody else to tell.
}
