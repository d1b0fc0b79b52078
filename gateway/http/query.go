package http

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var methods = sandqv1.File_sandq_v1_service_proto.Services().ByName("SandqService").Methods()

// A queryChecker refuses query parameters that the method has no use for. The generated routes
// would pass over them, and a misspelt filter would then list everything.
type queryChecker struct{ conn grpc.ClientConnInterface }

type queryKey struct{}

type query struct {
	raw string
	// Only a GET takes its fields from the query.
	expected bool
}

// filterFields are the parameters that an AuditFilter has, without their prefix.
var filterFields = queryFields((&sandqv1.AuditFilter{}).ProtoReflect().Descriptor().Fields())

const filterPrefix = "filter."

// withQuery also puts back the prefix that a filter's parameters may be given without.
func withQuery(ctx context.Context, r *http.Request) context.Context {
	if strings.HasPrefix(r.URL.Path, "/v1/audit/") {
		parameters := strings.Split(r.URL.RawQuery, "&")
		for i, parameter := range parameters {
			escaped, _, _ := strings.Cut(parameter, "=")
			if name, err := url.QueryUnescape(escaped); err == nil && slices.Contains(filterFields, unkeyed(name)) {
				parameters[i] = filterPrefix + parameter
			}
		}
		r.URL.RawQuery = strings.Join(parameters, "&")
	}
	return context.WithValue(ctx, queryKey{}, query{raw: r.URL.RawQuery, expected: r.Method == http.MethodGet})
}

func (c queryChecker) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if err := checkQuery(ctx, method); err != nil {
		return err
	}
	return c.conn.Invoke(ctx, method, request, reply, options...)
}

func (c queryChecker) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if err := checkQuery(ctx, method); err != nil {
		return nil, err
	}
	return c.conn.NewStream(ctx, desc, method, options...)
}

func checkQuery(ctx context.Context, method string) error {
	q, _ := ctx.Value(queryKey{}).(query)
	if q.raw == "" {
		return nil
	}
	values, err := url.ParseQuery(q.raw)
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the query cannot be read: %s", shorten(err.Error()))
	}
	var known []string
	remedy := "this route takes none"
	if q.expected {
		known = queryFields(methods.ByName(protoreflect.Name(path.Base(method))).Input().Fields())
	}
	if len(known) > 0 {
		remedy = "this route takes " + strings.ReplaceAll(strings.Join(known, ", "), filterPrefix, "")
	}
	for parameter := range values {
		if !slices.Contains(known, unkeyed(parameter)) {
			return status.Errorf(codes.InvalidArgument, "unknown query parameter %q; %s", shorten(parameter), remedy)
		}
	}
	return nil
}

// unkeyed writes a map's parameter as queryFields does.
func unkeyed(parameter string) string {
	if field, _, keyed := strings.Cut(parameter, "["); keyed && strings.HasSuffix(parameter, "]") {
		return field + "[NAME]"
	}
	return parameter
}

func queryFields(fields protoreflect.FieldDescriptors) (names []string) {
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.IsMap():
			names = append(names, string(field.Name())+"[NAME]")
		case field.Message() != nil && field.Message().ParentFile().Package() == field.ParentFile().Package():
			for _, name := range queryFields(field.Message().Fields()) {
				names = append(names, string(field.Name())+"."+name)
			}
		case field.Name() != "id": // which is in the path
			names = append(names, string(field.Name()))
		}
	}
	return names
}
