package http

import (
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const bundleType = "application/x-ndjson"

func (h *handler) downloadBundle(w http.ResponseWriter, r *http.Request, _ map[string]string) {
	request := &sandqv1.ExportAuditBundleRequest{}
	if err := runtime.PopulateQueryParameters(request, r.URL.Query(), &utilities.DoubleArray{}); err != nil {
		fail(w, status.Error(codes.InvalidArgument, shorten(err.Error())))
		return
	}
	attach(w, r, bundleType, h.api.ExportAuditBundle, request)
}

func (h *handler) downloadReceipt(w http.ResponseWriter, r *http.Request, path map[string]string) {
	attach(w, r, bundleType, h.api.GetAuditReceipt, &sandqv1.GetAuditReceiptRequest{Id: path["id"]})
}
