package check

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestNoTreeIsLetInThatCouldNotBeAFolder(t *testing.T) {
	t.Parallel()
	digest, at := make([]byte, 32), func(path string) *fleetv1.Entry { return &fleetv1.Entry{Path: []byte(path)} }
	name := []byte("new")
	for want, entries := range map[string][]*fleetv1.Entry{
		"clean": {
			at(""), at("."), at("/a"), at("d/../a"), at("d//a"), at("d/"), at("a\x00"), at(strings.Repeat("a", 256)),
			at(strings.Repeat("d/", 512) + "a"),
		},
		"does not follow": {at("link/a"), at("file/a"), at("none/a")},
		"twice":           {at("d"), at("link")},
		"unknown kind":    {{Path: name, Kind: 7}},
		"permission":      {{Path: name, Mode: 0o4755}},
		"target": {
			{Path: name, Target: name}, {Path: name, Kind: fleetv1.Entry_LINK}, {Path: name, Kind: fleetv1.Entry_LINK, Target: []byte{0}},
		},
		"disk limit": {{Path: name, Size: math.MaxInt64}, {Path: name, Size: 1 << 30}},
		"does not agree": {
			{Path: name, Size: -1}, {Path: name, Size: 1}, {Path: name, Chunks: [][]byte{digest}},
			{Path: name, Kind: fleetv1.Entry_FOLDER, Size: 1, Chunks: [][]byte{digest}},
		},
		"SHA-256":       {{Path: name, Size: 1, Chunks: [][]byte{name}}},
		"second length": {{Path: name, Size: 2, Chunks: [][]byte{digest}}},
	} {
		for _, entry := range entries {
			tree := NewSave(&fleetv1.Spec{Limits: &sandqv1.Limits{DiskMb: 1}}, nil).Tree()
			require.NoError(t, tree.Add(&fleetv1.Entry{Path: []byte("d"), Kind: fleetv1.Entry_FOLDER}))
			require.NoError(t, tree.Add(&fleetv1.Entry{Path: []byte("link"), Kind: fleetv1.Entry_LINK, Target: []byte("d")}))
			require.NoError(t, tree.Add(&fleetv1.Entry{Path: []byte("file"), Size: 1, Chunks: [][]byte{digest}}))
			require.NoError(t, tree.Add(at("d/\xff..")))
			require.ErrorContains(t, tree.Add(entry), want, "%v", entry)
		}
	}
}

func TestTheLimitOnEntriesIsForAllFoldersTogether(t *testing.T) {
	t.Parallel()
	save := NewSave(&fleetv1.Spec{}, nil)
	tree := save.Tree()
	for i := range fleetv1.MaxEntries {
		if err := tree.Add(&fleetv1.Entry{Path: []byte(strconv.Itoa(i))}); err != nil {
			t.Fatal(err)
		}
	}
	require.ErrorContains(t, save.Tree().Add(&fleetv1.Entry{Path: []byte("a")}), "over 100000")
}

func TestALongJobHasACheckpointUnaskedAndBadFoldersAreNamed(t *testing.T) {
	t.Parallel()
	spec := func(job *sandqv1.Job) (*Checked, error) {
		job.Language = "python"
		return Job(job, highestCeiling, NewRuntimes(nil, true))
	}
	for seconds, want := range map[float64]int{300: 0, 301: 1} {
		made, err := spec(&sandqv1.Job{Limits: &sandqv1.Limits{WallSeconds: seconds}})
		require.NoError(t, err)
		require.Len(t, made.Folders, want)
		require.EqualValues(t, 300*want, made.Saving.GetInterval().GetSeconds())
	}
	for want, job := range map[string]*sandqv1.Job{
		"interval_seconds: is 0.5": {Checkpoint: &sandqv1.CheckpointOptions{IntervalSeconds: 0.5}},
		"interval_seconds: is NaN": {Checkpoint: &sandqv1.CheckpointOptions{IntervalSeconds: math.NaN()}},
		"grace_seconds":            {Checkpoint: &sandqv1.CheckpointOptions{GraceSeconds: 601}},
		"volumes[0].name":          {Volumes: []*sandqv1.VolumeMount{{Name: ".."}}},
		"twice":                    {Volumes: []*sandqv1.VolumeMount{{Name: "a"}, {Name: "a", ReadOnly: true}}},
		"at most 8":                {Volumes: make([]*sandqv1.VolumeMount, 9)},
	} {
		_, err := spec(job)
		require.ErrorContains(t, err, want)
	}
}
