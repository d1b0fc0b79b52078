package gateway

import (
	"archive/tar"
	"bufio"
	"time"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) DownloadSnapshot(request *sandqv1.DownloadSnapshotRequest, stream sandqv1.SandqService_DownloadSnapshotServer) error {
	ctx := stream.Context()
	id, err := readID("snapshot", request.GetId())
	if err != nil {
		return err
	}
	scope := callerOf(ctx).scope
	return s.store.ReadSnapshot(ctx, scope, id, func(tree *fleetv1.Content) error {
		out := bufio.NewWriterSize(chunkWriter(stream.Send), 256<<10)
		archive := tar.NewWriter(out)
		err := storedTree{s.store, scope.Tenant, tree}.contents(ctx,
			func(e *fleetv1.Entry) error { return archive.WriteHeader(tarHeader(e)) },
			func(chunk []byte) error {
				_, err := archive.Write(chunk)
				return err
			})
		if err == nil {
			err = archive.Close()
		}
		if err != nil {
			return err
		}
		return out.Flush()
	})
}

// tarHeader is in GNU's format, in which names are bytes of any length, as they are in a tree.
func tarHeader(e *fleetv1.Entry) *tar.Header {
	header := &tar.Header{
		Format: tar.FormatGNU, Typeflag: tar.TypeReg, Name: string(e.GetPath()), Linkname: string(e.GetTarget()),
		Mode: int64(e.GetMode()), Size: e.GetSize(), ModTime: time.Unix(0, e.GetModified()).Truncate(time.Second),
	}
	switch e.GetKind() {
	case fleetv1.Entry_FOLDER:
		header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
	case fleetv1.Entry_LINK:
		header.Typeflag = tar.TypeSymlink
	case fleetv1.Entry_KIND_UNSPECIFIED:
	}
	return header
}
