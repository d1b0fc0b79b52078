package http

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/internal/holdback"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// exportEntries answers with a file. It takes the place of the generated route, which would wrap
// each message in JSON.
func (h *handler) exportEntries(w http.ResponseWriter, r *http.Request, _ map[string]string) {
	query, request := r.URL.Query(), &sandqv1.ExportAuditEntriesRequest{}
	for i, format := range query["format"] {
		query["format"][i] = strings.ToUpper(format)
		if _, known := sandqv1.ExportFormat_value[query["format"][i]]; !known {
			fail(w, status.Errorf(codes.InvalidArgument, "format: %q is unknown; give jsonl, csv or ocsf, or GET /v1/audit/bundle", shorten(format)))
			return
		}
	}
	if err := runtime.PopulateQueryParameters(request, query, utilities.NewDoubleArray(nil)); err != nil {
		fail(w, status.Error(codes.InvalidArgument, shorten(err.Error())))
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	stream, err := h.api.ExportAuditEntries(ctx, request)
	if err != nil {
		fail(w, err)
		return
	}
	contentType, name := "application/x-ndjson", "audit.jsonl"
	if request.GetFormat() == sandqv1.ExportFormat_CSV {
		contentType, name = "text/csv; charset=utf-8", "audit.csv"
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", "attachment; filename="+name)

	file := &holdback.Writer{To: w}
	var body io.Writer = file
	if request.GetFollow() {
		body = w // A follower needs each line at once, and never has them all.
	}
	if copyExport(body, http.NewResponseController(w), stream) != nil || file.Finish() != nil {
		// Breaking the connection is the only way left to say that the file is not whole.
		panic(http.ErrAbortHandler)
	}
}

func copyExport(body io.Writer, response *http.ResponseController, stream grpc.ServerStreamingClient[sandqv1.ExportAuditEntriesResponse]) error {
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		if _, err := body.Write(message.GetData()); err != nil || message.GetComplete() {
			return err
		}
		if err := response.Flush(); err != nil {
			return err
		}
	}
}
