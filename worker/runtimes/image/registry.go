package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// A registry serves an image. The puller checks all that it fetches against the digest asked for.
type registry struct {
	pinned name.Digest
	puller *remote.Puller
}

func newRegistry(source Source) (*registry, error) {
	_, digest, found := strings.Cut(source.Reference, "@")
	if !found {
		return nil, fmt.Errorf("a tag can move, so add @sha256:HEX to it; `crane digest %[1]s` or `docker buildx imagetools inspect %[1]s` prints the digest", source.Reference)
	}
	if !isDigest(digest) {
		return nil, errors.New("the @ must be followed by sha256: and 64 lower-case hex digits")
	}
	pinned, err := name.NewDigest(source.Reference)
	if err != nil {
		return nil, err
	}
	if (source.Username == "") != (source.Password == "") {
		return nil, errors.New("give both a username and a password, or neither")
	}
	var options []remote.Option // With no keychain among them, the library looks for no credentials.
	if source.Username != "" {
		options = append(options,
			remote.WithAuth(&authn.Basic{Username: source.Username, Password: source.Password}),
			remote.WithTransport(confidential{remote.DefaultTransport}))
	}
	puller, err := remote.NewPuller(options...)
	return &registry{pinned: pinned, puller: puller}, err
}

func (r *registry) find(ctx context.Context, _ string, _ limits) (*contents, error) {
	top, err := r.manifest(ctx, r.pinned.DigestStr())
	if refusal, ok := errors.AsType[*transport.Error](err); ok &&
		(refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden) {
		return nil, fmt.Errorf("the registry refused; check the repository's name, and the username and password set for this image: %w", err)
	}
	if err != nil {
		return nil, err
	}
	return resolve(ctx, r, top)
}

func (r *registry) manifest(ctx context.Context, digest string) ([]byte, error) {
	found, err := r.puller.Get(ctx, r.pinned.Digest(digest))
	if err != nil {
		return nil, err
	}
	return found.Manifest, nil
}

// blob asks the registry alone, whatever URLs the descriptor offers.
func (r *registry) blob(ctx context.Context, descriptor v1.Descriptor) (io.ReadCloser, error) {
	layer, err := r.puller.Layer(ctx, r.pinned.Digest(descriptor.Digest.String()))
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}

// confidential keeps a password off the wire: the library falls back to plain HTTP for a registry
// at any private address.
type confidential struct{ next http.RoundTripper }

func (c confidential) RoundTrip(request *http.Request) (*http.Response, error) {
	if host := request.URL.Hostname(); request.URL.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%s must use HTTPS, since a password is set", request.URL.Host)
	}
	return c.next.RoundTrip(request)
}
