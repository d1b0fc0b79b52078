package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/internal/cli/untar"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

func checkpointCommand() *cobra.Command {
	return group("checkpoint", "Fetch what a job saved in /checkpoint",
		connected(&cobra.Command{
			Use: "download ID FOLDER|-", Short: "Unpack an execution's last checkpoint, or the one with this id; - prints a tar archive", Args: arguments(2),
		}, downloadCheckpoint))
}

func downloadCheckpoint(ctx context.Context, s *session, args []string) error {
	execution, err := s.Get(ctx, args[0])
	switch {
	case status.Code(err) == codes.NotFound:
		return s.unpack(ctx, &sandqv1.Snapshot{Id: args[0]}, args[1])
	case err != nil:
		return err
	case len(execution.Checkpoints) == 0:
		return fmt.Errorf("execution %s has no checkpoint: it is %s, and nothing has been saved from /checkpoint", execution.Id, execution.State)
	}
	return s.unpack(ctx, execution.Checkpoints[0], args[1])
}

var volumeTable = table[*sandqv1.Volume]{
	header: []string{"NAME", "SIZE", "FILES", "SAVED", "WRITER"},
	row: func(v *sandqv1.Volume) []string {
		c, writer := v.GetContent(), v.GetWriter()
		if writer == "" {
			writer = "-"
		}
		return []string{v.Name, byteSize(c.GetSize()).String(), strconv.Itoa(int(c.GetFiles())), timeText(c.GetSaveTime()), writer}
	},
}

func volumesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "volumes", Short: "List the folders that persist between jobs", Args: cobra.NoArgs}
	cmd.AddCommand(
		connected(&cobra.Command{
			Use: "download NAME FOLDER|-", Short: "Unpack a volume; - prints a tar archive", Args: arguments(2),
		}, downloadVolume),
		connected(&cobra.Command{Use: "delete NAME", Short: "Delete a volume and all that it holds", Args: arguments(1)}, deleteVolume))
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		return volumeTable.stream(s, s.Volumes(ctx), 0)
	})
}

func downloadVolume(ctx context.Context, s *session, args []string) error {
	volume, err := s.Volume(ctx, args[0])
	if err != nil {
		return err
	}
	if volume.Content == nil {
		return fmt.Errorf("volume %s has nothing in it; what a job writes appears when that job ends", volume.Name)
	}
	return s.unpack(ctx, volume.Content, args[1])
}

func deleteVolume(ctx context.Context, s *session, args []string) error {
	volume, err := s.DeleteVolume(ctx, args[0])
	if err != nil {
		return err
	}
	return volumeTable.print(s, volume)
}

func (s *session) unpack(ctx context.Context, snapshot *sandqv1.Snapshot, dir string) error {
	if dir == "-" {
		return s.DownloadSnapshot(ctx, snapshot, s.stdout)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	archive, download := io.Pipe()
	defer archive.Close()
	go func() { download.CloseWithError(s.DownloadSnapshot(ctx, snapshot, download)) }()
	skipped, err := untar.Into(dir, archive)
	if len(skipped) > 0 {
		s.note("left out %d links that could lead outside the folder, such as %s", len(skipped), render.VisibleLine(skipped[0]))
	}
	return err
}

func snapshotText(s *sandqv1.Snapshot) string {
	files := strconv.Itoa(int(s.Files)) + " files"
	if s.Files == 1 {
		files = strings.TrimSuffix(files, "s")
	}
	return fmt.Sprintf("%s, %s in %s, attempt %d, id %s", timeText(s.SaveTime), byteSize(s.Size), files, s.Attempt, s.Id)
}
