package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	idRange = 4096
	// idCeiling is the end of the range that systemd sets aside for containers.
	idCeiling = 0x70000000
)

// ids are the host's uids and gids that the outer namespace maps, from its own 0 up. Root maps a
// range that no account uses, and gives each cell an id of its own. Anyone else has only their own.
type ids struct {
	uid, gid, count int

	mu    sync.Mutex
	taken map[int]bool
}

func chooseIDs() (*ids, error) {
	if os.Geteuid() != 0 {
		return &ids{uid: os.Geteuid(), gid: os.Getegid(), count: 1}, nil
	}
	uid, uidErr := topRange("/proc/self/uid_map")
	gid, gidErr := topRange("/proc/self/gid_map")
	return &ids{uid: uid, gid: gid, count: idRange, taken: map[int]bool{}}, errors.Join(uidErr, gidErr)
}

// topRange finds a range high among the ids that exist here, which in a container are few.
func topRange(idMap string) (int, error) {
	extents, err := os.ReadFile(idMap)
	if err != nil {
		return 0, err
	}
	for extent := range strings.Lines(string(extents)) {
		var first, outside, count int
		if _, err := fmt.Sscan(extent, &first, &outside, &count); err != nil {
			return 0, fmt.Errorf("reading %s: %w", idMap, err)
		}
		// The last few of a container's 65,536 include nobody's.
		if start := min(first+count-4, idCeiling) - idRange; start > first {
			return start, nil
		}
	}
	return 0, fmt.Errorf("%s has no %d ids to spare for jobs", idMap, idRange)
}

func (i *ids) ranged() bool { return i.count > 1 }

func (i *ids) uidMap() []syscall.SysProcIDMap {
	return []syscall.SysProcIDMap{{HostID: i.uid, Size: i.count}}
}

func (i *ids) gidMap() []syscall.SysProcIDMap {
	return []syscall.SysProcIDMap{{HostID: i.gid, Size: i.count}}
}

// take gives a cell its id in the outer namespace.
func (i *ids) take() (int, error) {
	if !i.ranged() {
		return 0, nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	for id := 1; id < i.count; id++ {
		if !i.taken[id] {
			i.taken[id] = true
			return id, nil
		}
	}
	return 0, fmt.Errorf("all %d cells are in use", i.count-1)
}

func (i *ids) release(id int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.taken, id)
}

// as calls f with a cell's id as the owner of what it creates, and with no more right to files
// than that id has. A cell's tmpfs accepts files from nobody else.
func (i *ids) as(id int, f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// These calls report no failure. After one, the tmpfs refuses the file.
	gid, _ := unix.SetfsgidRetGid(i.gid + id)
	uid, _ := unix.SetfsuidRetUid(i.uid + id)
	f()
	_, _ = unix.Setfsuid(uid), unix.Setfsgid(gid)
}
