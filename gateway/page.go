package gateway

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
)

const (
	defaultPageSize = 50
	maxPageSize     = 1000
	filterMarkBytes = 6
)

type pagedRequest interface {
	proto.Message
	GetPageSize() int32
	GetPageToken() string
}

// A page is one step through a listing. Its token is a mark of the filters, then where the page
// before ended. It needs no secret, since it can only narrow what the caller may list anyway.
type page struct {
	size int
	mark []byte
	// after is nil on the first page.
	after []byte
}

func readPage(request pagedRequest, cursorBytes int) (page, error) {
	if request.GetPageSize() < 0 {
		return page{}, check.Faultf("page_size", "is %d; give 1 to %d, or 0 for the default", request.GetPageSize(), maxPageSize)
	}
	filters := proto.Clone(request).ProtoReflect()
	filters.Clear(filters.Descriptor().Fields().ByName("page_size"))
	filters.Clear(filters.Descriptor().Fields().ByName("page_token"))
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(filters.Interface())
	if err != nil {
		return page{}, fmt.Errorf("encoding filters: %w", err)
	}
	p := page{
		size: int(min(cmp.Or(request.GetPageSize(), defaultPageSize), maxPageSize)),
		mark: new(sha256.Sum256(encoded))[:filterMarkBytes:filterMarkBytes],
	}
	if request.GetPageToken() == "" {
		return p, nil
	}
	token, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	after, marked := bytes.CutPrefix(token, p.mark)
	if err != nil || !marked || len(after) != cursorBytes {
		return page{}, check.Faultf("page_token", "is not from a listing with these filters; repeat the first page's filters, or start again")
	}
	p.after = after
	return p, nil
}

// cutPage takes up to one more item than the page holds, which is how it knows there is a next.
func cutPage[T any](p page, items []T, cursor func(T) []byte) (kept []T, nextToken string) {
	if len(items) <= p.size {
		return items, ""
	}
	return items[:p.size], p.token(cursor(items[p.size-1]))
}

func (p page) token(cursor []byte) string {
	return base64.RawURLEncoding.EncodeToString(append(p.mark, cursor...))
}
