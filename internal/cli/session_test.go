package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/client"
	"github.com/sandq-dev/sandq/internal/devfile"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestTheDevKeyGoesToNoOtherAddress(t *testing.T) {
	t.Parallel()
	dev := func() (devfile.Server, error) { return devfile.Server{Address: "127.0.0.1:1", APIKey: "dev"}, nil }

	elsewhere := client.Config{Address: "127.0.0.1:2"}
	require.ErrorContains(t, locate(&elsewhere, dev), "SANDQ_API_KEY")
	require.Empty(t, elsewhere.APIKey)

	ownKey := client.Config{APIKey: "mine"}
	require.NoError(t, locate(&ownKey, dev))
	require.Equal(t, client.Config{Address: "127.0.0.1:1", APIKey: "mine", Plaintext: true}, ownKey)
}

func TestAnAddedCommandsFlagsAreReadFromTheEnvironment(t *testing.T) {
	t.Setenv("SANDQ_DATA_DIR", "from the environment")
	t.Setenv("SANDQ_NAME", "from the environment")
	cmd := &cobra.Command{Use: "added", Run: func(*cobra.Command, []string) {}, PersistentPreRun: func(*cobra.Command, []string) {}}
	dir, name := cmd.Flags().String("data-dir", "", ""), cmd.Flags().String("name", "", "")
	cmd.Flags().Int("count", 0, "")
	require.NoError(t, cmd.MarkFlagRequired("data-dir"))
	root := NewRoot()
	root.AddCommand(cmd)
	root.SetArgs([]string{"added", "--name", "from the flag"})
	require.Zero(t, Execute(root))
	require.Equal(t, "from the environment", *dir)
	require.Equal(t, "from the flag", *name)

	t.Setenv("SANDQ_COUNT", "many")
	var stderr strings.Builder
	root.SetErr(&stderr)
	require.Equal(t, 1, Execute(root))
	require.Contains(t, stderr.String(), "SANDQ_COUNT")
}

func TestAJobsFilesAreNeverSavedOutsideTheFolder(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	dir := filepath.Join(outside, "saved")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "folder")))
	require.NoError(t, os.Symlink(filepath.Join(outside, "target"), filepath.Join(dir, "link")))
	save := func(path string) error {
		return (&session{}).saveFiles(t.Context(), []*sandqv1.OutputFile{{Path: path, Size: 1, Data: []byte("x")}}, dir)
	}
	for _, path := range []string{"../up", filepath.Join(outside, "absolute"), "folder/through", "link"} {
		require.Error(t, save(path), path)
	}
	entries, err := os.ReadDir(outside)
	require.NoError(t, err)
	require.Len(t, entries, 1)

	require.NoError(t, save("a/b"))
	require.FileExists(t, filepath.Join(dir, "a", "b"))
}

func TestABookmarkIsResumedByOneRunAtATimeAndNotOnceFinished(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	claim := func() *bookmark {
		mark, err := claimBookmark("key")
		require.NoError(t, err)
		return mark
	}
	first, concurrent := claim(), claim()
	require.NotEqual(t, first.requestID(), concurrent.requestID())
	require.NoError(t, concurrent.remove())
	first.release()

	resumed := claim()
	require.Equal(t, first.requestID(), resumed.requestID())
	require.NoError(t, resumed.remove())

	next := claim()
	defer next.release()
	require.NotContains(t, []string{first.requestID(), concurrent.requestID()}, next.requestID())
}

func TestABookmarkIsNotUsedForAnotherPrincipalOrAWipedServer(t *testing.T) {
	t.Parallel()
	key := func(created int64, principal, input string) string {
		tenant := &sandqv1.Tenant{Name: "dev", CreateTime: &timestamppb.Timestamp{Seconds: created}}
		return bookmarkKey(&sandqv1.Caller{Tenant: tenant, Principal: &sandqv1.Principal{Name: principal}}, []byte(input))
	}
	require.NotContains(t, []string{key(2, "ann", "jobs"), key(1, "bob", "jobs"), key(1, "ann", "others")}, key(1, "ann", "jobs"))
}

func TestATimeIsNeverGuessed(t *testing.T) {
	t.Parallel()
	var got *timestamppb.Timestamp
	flag := moment{&got, -1}
	for _, text := range []string{"01/02/2024", "7", "-2h", "1m2d", "d", "200000d", "2024-01-02 10:00"} {
		require.Error(t, flag.Set(text), text)
	}
	require.NoError(t, flag.Set("2024-01-02"))
	require.Equal(t, time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC), got.AsTime())
	require.NoError(t, flag.Set("7d"))
	require.WithinDuration(t, time.Now().Add(-7*24*time.Hour), got.AsTime(), time.Hour)
}
