//go:build linux

package test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit/tree"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var hasher = rfc6962.DefaultHasher

func plain(hashes []tlog.Hash) [][]byte {
	all := [][]byte{}
	for _, hash := range hashes {
		all = append(all, hash[:])
	}
	return all
}

func TestASecondImplementationAgreesWithEveryRootAndProof(t *testing.T) {
	t.Parallel()
	theirs, tiles, head := testonly.New(hasher), map[tree.TileID][]byte{}, tlog.Tree{}
	open := func() *tree.Tree {
		opened, err := tree.Open(head, func(id tree.TileID) ([]byte, error) { return tiles[id], nil })
		require.NoError(t, err)
		return opened
	}
	for _, size := range []int64{1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 255, 256, 257, 513, 65535, 65536, 65537} {
		ours := open()
		for ours.Size() < size {
			entry := strconv.AppendInt(nil, ours.Size(), 10)
			ours.Append(tlog.RecordHash(entry))
			theirs.AppendData(entry)
		}
		for _, tile := range ours.Grown() {
			tiles[tile.TileID] = tile.Hashes
		}
		head = ours.Head()
		require.Equal(t, theirs.Hash(), head.Hash[:], size)
		ours = open()
		for i := size - 1; i >= 0; i -= size/20 + 1 {
			inclusion, err := tlog.ProveRecord(size, i, ours)
			require.NoError(t, err)
			require.NoError(t, proof.VerifyInclusion(hasher, uint64(i), uint64(size), theirs.LeafHash(uint64(i)), plain(inclusion), theirs.Hash()))
			consistency, err := tlog.ProveTree(size, i+1, ours)
			require.NoError(t, err)
			require.NoError(t, proof.VerifyConsistency(hasher, uint64(i+1), uint64(size), plain(consistency), theirs.HashAt(uint64(i+1)), theirs.Hash()))
		}
	}
}

func sealedHead(t *testing.T, seal string) (size uint64, root []byte) {
	t.Helper()
	var origin, encoded string
	_, err := fmt.Sscanf(seal, "%s\n%d\n%s\n", &origin, &size, &encoded)
	require.NoError(t, err)
	root, err = base64.StdEncoding.DecodeString(encoded)
	require.NoError(t, err)
	return size, root
}

// rebuild reads a bundle as docs/proofs.md describes it, with none of sandq's code.
func rebuild(t *testing.T, bundle string) (size uint64, root []byte) {
	t.Helper()
	ranges := compact.RangeFactory{Hash: hasher.HashChildren}
	covered := ranges.NewEmptyRange(0)
	for text := range strings.Lines(bundle) {
		var line struct {
			Seal    string
			Entry   json.RawMessage
			Subtree []byte
			Height  uint
		}
		require.NoError(t, json.Unmarshal([]byte(text), &line))
		switch {
		case line.Seal != "":
			size, root = sealedHead(t, line.Seal)
		case line.Entry != nil:
			require.NoError(t, covered.Append(hasher.HashLeaf(line.Entry), nil))
		case line.Subtree != nil:
			subtree, err := ranges.NewRange(covered.End(), covered.End()+1<<line.Height, [][]byte{line.Subtree})
			require.NoError(t, err)
			require.NoError(t, covered.AppendRange(subtree, nil))
		}
	}
	rebuilt, err := covered.GetRootHash(nil)
	require.NoError(t, err)
	require.Equal(t, size, covered.End())
	require.Equal(t, root, rebuilt)
	return size, root
}

func TestRealJobsAreProvedOfflineAndToASecondImplementation(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	job := u.run(&sandqv1.Job{
		Language: "bash", Code: `cat - in > out; echo "$A $1" | tee /checkpoint/state /volumes/v/f; echo é >&2`,
		StdinBytes: randomBytes(1<<20 + 1), Args: []string{"-n"}, Env: map[string]string{"A": "b"}, EndUser: "u-1",
		Labels: map[string]string{"team": "x"}, Files: []*sandqv1.InputFile{{Path: "in", Text: "text"}, {Path: "empty"}},
		Checkpoint: &sandqv1.CheckpointOptions{}, Volumes: []*sandqv1.VolumeMount{{Name: "v"}},
	})
	_, err := u.Run(t.Context(), &sandqv1.Job{Language: "cobol", Code: "STOP RUN."})
	require.Error(t, err)
	offline, key := newShell(t), strings.TrimSpace(u.sandq("audit", "public-key"))
	verify := func(bundle, words string) {
		ended := offline.try(bundle, "audit", "verify", "-", "--key", key)
		require.Zero(t, ended.status, ended.stdout+ended.stderr)
		require.Contains(t, ended.stdout, words)
	}

	u.sandq("audit", "export", "--out", "all.bundle")
	verify(u.read("all.bundle"), "It is complete")
	size, root := rebuild(t, u.read("all.bundle"))
	forged := offline.try(strings.Replace(u.read("all.bundle"), "cat - in", "cat - IN", 1), "audit", "verify", "-", "--key", key, "--json")
	require.Equal(t, 2, forged.status)
	require.Contains(t, forged.stdout, `"first_bad_entry":3`)

	for _, path := range []string{"/v1/audit/bundle?end_user=u-1&without_content=true", "/v1/executions/" + job.Id + "/receipt"} {
		code, bundle := u.http(http.MethodGet, path, "")
		require.Equal(t, http.StatusOK, code, bundle)
		verify(bundle, "inclusion only")
		rebuild(t, bundle)
	}
	code, _ := u.http(http.MethodGet, "/v1/audit/bundle?end_usr=u-1", "")
	require.Equal(t, http.StatusBadRequest, code)

	_, err = u.API().EraseContent(t.Context(), &sandqv1.EraseContentRequest{EndUser: "u-1"})
	require.NoError(t, err)
	verify(u.sandq("audit", "export"), "values erased")
	u.sandq("audit", "check")

	latest, err := u.API().GetAuditSeal(t.Context(), &sandqv1.GetAuditSealRequest{KnownSizes: []int64{int64(size)}})
	require.NoError(t, err)
	laterSize, laterRoot := sealedHead(t, latest.Seal)
	require.Greater(t, laterSize, size)
	require.NoError(t, proof.VerifyConsistency(hasher, size, laterSize, latest.Consistency[0].Hashes, root, laterRoot))
}

func TestAnOperatorRotatesTheKeyAndDeclaresARestoreUnderARunningFleet(t *testing.T) {
	t.Parallel()
	database, bus := outsideServices(t)
	keyring := filepath.Join(t.TempDir(), "keyring.json")
	control := newShell(t, database, bus, "SANDQ_KEYRING="+keyring)
	secret := strings.TrimSpace(control.sandq("init"))
	_, way := control.startGateway("127.0.0.1:0")
	way.key = secret
	u, scheduler := newUser(t, way), control.start("", "scheduler")
	u.write("key", u.sandq("audit", "public-key"))
	u.sandq("audit", "export", "--out", "bundle")
	u.sandq("audit", "watch", "seals", "--key", "key", "--once")

	require.NotEqual(t, u.read("key"), control.sandq("rotate-signing-key"))
	require.Contains(t, control.try("", "new-epoch").stderr, "--reason")
	epoch := strings.TrimSpace(control.sandq("new-epoch", "--reason", "a drill"))
	u.sandq("audit", "export", "--out", "bundle")
	require.Contains(t, u.sandq("audit", "verify", "bundle", "--key", "key"), "a drill")
	alert := u.try("", "audit", "watch", "seals", "--key", "key")
	require.Equal(t, 3, alert.status)
	require.Contains(t, alert.stdout, "--accept-epoch "+epoch)
	require.Contains(t, scheduler.signal(t, syscall.SIGTERM).stderr, "give this scheduler the new keyring")
	require.FileExists(t, keyring+".last-seal")
}
