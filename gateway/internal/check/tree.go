package check

import (
	"bytes"
	"crypto/sha256"
	"path"
	"slices"
	"strings"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// Linux makes no longer link.
const maxTargetBytes = 4095

// A Save checks the folders of one save, an entry at a time. A job wrote them and a worker sent
// them, and neither is trusted.
type Save struct {
	entries    int
	room, most int64
}

// NewSave allows what the job's disk can hold beside the folders that it had before.
func NewSave(spec *fleetv1.Spec, before []*fleetv1.Folder) *Save {
	// An attempt has its disk on top of what an earlier one wrote, and may delete its input. An entry
	// can also take less of a disk than its Room.
	most := max(spec.FolderRoom(), (&fleetv1.Spec{Folders: before}).FolderRoom()) + 2*int64(spec.GetLimits().GetDiskMb())<<20
	for _, file := range spec.GetFiles() {
		most += file.GetContent().GetSize()
	}
	return &Save{most: most + fleetv1.MaxEntries*room(&fleetv1.Entry{})}
}

// A Tree sums up the entries of one folder.
type Tree struct {
	Size, Room int64
	Files      int32
	// Chunks has the length of each chunk that the entries name.
	Chunks map[[sha256.Size]byte]int32

	save *Save
	// isFolder goes by the digest of a path, so that long paths take no more memory than short ones.
	isFolder map[[sha256.Size]byte]bool
}

// Tree starts the next folder.
func (s *Save) Tree() *Tree {
	return &Tree{Chunks: map[[sha256.Size]byte]int32{}, save: s, isFolder: map[[sha256.Size]byte]bool{}}
}

// Add checks an entry, and counts it.
func (t *Tree) Add(e *fleetv1.Entry) error {
	if t.save.entries++; t.save.entries > fleetv1.MaxEntries {
		return Faultf("entries", "the folders hold over %d files, folders and links; keep fewer, or an archive", fleetv1.MaxEntries)
	}
	problem := t.place(e)
	if problem == "" {
		problem = t.content(e)
	}
	if problem != "" {
		return Faultf("entries", "%s %s", Quote(string(e.GetPath())), problem)
	}
	return nil
}

func (t *Tree) place(e *fleetv1.Entry) (problem string) {
	name := string(e.GetPath())
	unfit := func(element string) bool {
		return element == "" || element == "." || element == ".." || len(element) > maxElementBytes
	}
	if len(name) > fleetv1.MaxPathBytes || strings.Contains(name, "\x00") || slices.ContainsFunc(strings.Split(name, "/"), unfit) {
		return "is not a clean, relative path, or is too long"
	}
	if parent := path.Dir(name); parent != "." && !t.isFolder[sha256.Sum256([]byte(parent))] {
		return "does not follow the folder that it is in"
	}
	key := sha256.Sum256(e.GetPath())
	if _, taken := t.isFolder[key]; taken {
		return "is given twice"
	}
	t.isFolder[key] = e.GetKind() == fleetv1.Entry_FOLDER
	return ""
}

func (t *Tree) content(e *fleetv1.Entry) (problem string) {
	isFile, isLink := e.GetKind() == fleetv1.Entry_KIND_UNSPECIFIED, e.GetKind() == fleetv1.Entry_LINK
	size, target := e.GetSize(), e.GetTarget()
	switch {
	case !isFile && !isLink && e.GetKind() != fleetv1.Entry_FOLDER, len(e.ProtoReflect().GetUnknown()) > 0:
		return "is of an unknown kind"
	case e.GetMode() > 0o777:
		return "has more than the nine permission bits"
	case isLink != (len(target) > 0) || len(target) > maxTargetBytes || bytes.IndexByte(target, 0) >= 0:
		return "has a target that does not suit it"
	case size > t.save.most || t.save.room+room(e) > t.save.most:
		return "takes the folders past the job's disk limit"
	case size < 0 || size > 0 && !isFile || int64(len(e.GetChunks())) != (size+fleetv1.ChunkSize-1)/fleetv1.ChunkSize:
		return "has a size that does not agree with its kind or its chunks"
	}
	for i, digest := range e.GetChunks() {
		if len(digest) != sha256.Size {
			return "names a chunk by something other than a SHA-256"
		}
		key, length := [sha256.Size]byte(digest), ChunkLength(e, i)
		if known, named := t.Chunks[key]; named && known != length {
			return "gives a chunk a second length"
		}
		t.Chunks[key] = length
	}
	if isFile {
		t.Files++
	}
	t.Size, t.Room, t.save.room = t.Size+size, t.Room+room(e), t.save.room+room(e)
	return ""
}

// ChunkLength is how long a file's chunk has to be.
func ChunkLength(e *fleetv1.Entry, i int) int32 {
	return int32(min(fleetv1.ChunkSize, e.GetSize()-int64(i)*fleetv1.ChunkSize))
}

func room(e *fleetv1.Entry) int64 {
	return (&fleetv1.Tree{Entries: []*fleetv1.Entry{e}}).Room()
}
