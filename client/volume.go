package client

import (
	"context"
	"io"
	"iter"

	"google.golang.org/grpc"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// DownloadSnapshot writes a checkpoint, or the content of a volume, to w as a tar archive.
func (c *Client) DownloadSnapshot(ctx context.Context, snapshot *sandqv1.Snapshot, w io.Writer) error {
	return c.download(ctx, w, func(ctx context.Context) (grpc.ServerStreamingClient[sandqv1.FileChunk], error) {
		return c.api.DownloadSnapshot(ctx, &sandqv1.DownloadSnapshotRequest{Id: snapshot.GetId()})
	})
}

// Volume reads how a volume stands.
func (c *Client) Volume(ctx context.Context, name string) (*sandqv1.Volume, error) {
	return c.api.GetVolume(ctx, &sandqv1.GetVolumeRequest{Name: name})
}

// Volumes yields the tenant's volumes, newest first.
func (c *Client) Volumes(ctx context.Context) iter.Seq2[*sandqv1.Volume, error] {
	return pages("", func(token string) ([]*sandqv1.Volume, string, error) {
		page, err := c.api.ListVolumes(ctx, &sandqv1.ListVolumesRequest{PageSize: 1000, PageToken: token})
		return page.GetVolumes(), page.GetNextPageToken(), err
	})
}

// DeleteVolume deletes a volume that has no writer, and returns it as it was.
func (c *Client) DeleteVolume(ctx context.Context, name string) (*sandqv1.Volume, error) {
	return c.api.DeleteVolume(ctx, &sandqv1.DeleteVolumeRequest{Name: name})
}
