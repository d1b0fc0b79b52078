package client

import (
	"context"
	"crypto/rand"
	"iter"

	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// OpenSession opens a session, with the defaults if request is nil. A job with its id as SessionId runs in it.
func (c *Client) OpenSession(ctx context.Context, request *sandqv1.CreateSessionRequest) (*sandqv1.Session, error) {
	named := &sandqv1.CreateSessionRequest{RequestId: rand.Text()}
	proto.Merge(named, request)
	return c.api.CreateSession(ctx, named)
}

// Session reads how a session stands.
func (c *Client) Session(ctx context.Context, id string) (*sandqv1.Session, error) {
	return c.api.GetSession(ctx, &sandqv1.GetSessionRequest{Id: id})
}

// Sessions yields the sessions that have not ended, newest first.
func (c *Client) Sessions(ctx context.Context) iter.Seq2[*sandqv1.Session, error] {
	return pages("", func(token string) ([]*sandqv1.Session, string, error) {
		page, err := c.api.ListSessions(ctx, &sandqv1.ListSessionsRequest{PageToken: token})
		return page.GetSessions(), page.GetNextPageToken(), err
	})
}

// CloseSession ends a session, and returns once its volumes are saved.
func (c *Client) CloseSession(ctx context.Context, id string) (*sandqv1.Session, error) {
	return c.api.CloseSession(ctx, &sandqv1.CloseSessionRequest{Id: id})
}
