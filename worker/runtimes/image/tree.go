package image

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A tree is a root being built. Names are resolved in memory, as a container would resolve them,
// so that no path given to the kernel has a link or a .. in it. os.Root is a second guard.
type tree struct {
	disk  *os.Root
	top   *node
	layer int
	spent budget
}

type kind uint8

const (
	folder kind = iota
	file
	symlink
	// An omitted node is a device or a pipe. It hides what lower layers had, and is not on disk.
	omitted
)

type node struct {
	kind     kind
	name     string
	parent   *node
	children map[string]*node
	modified time.Time
	// written is the last layer to have put something here or below, and pruned the last to have
	// removed what lower ones put there.
	written, pruned int
}

func newTree(disk *os.Root, most limits) *tree {
	top := &node{name: ".", children: map[string]*node{}}
	return &tree{disk: disk, top: top, spent: budget{most: most}}
}

func (n *node) path() string {
	if n.parent == nil {
		return n.name
	}
	return n.parent.path() + "/" + n.name
}

// walk finds a folder. One that is missing is made if create is set, and is otherwise nil.
func (t *tree) walk(name string, create bool) (_ *node, err error) {
	const maxLinks = 40 // As in Linux.
	at, links := t.top, 0
	for name != "" {
		var step string
		step, name, _ = strings.Cut(name, "/")
		next := at.children[step]
		switch {
		case step == "" || step == "." || step == ".." && at == t.top:
		case step == "..":
			at = at.parent
		case next != nil && next.kind == folder:
			at = next
		case next != nil && next.kind == symlink:
			if links++; links > maxLinks {
				return nil, unix.ELOOP
			}
			target, err := t.disk.Readlink(next.path())
			if err != nil {
				return nil, err
			}
			if name = target + "/" + name; path.IsAbs(target) {
				at = t.top
			}
		case !create:
			return nil, nil
		case next != nil:
			return nil, fmt.Errorf("%q is not a folder", next.path())
		default:
			if err := t.spent.spend(0); err != nil {
				return nil, err
			}
			if at, err = t.place(at, step, folder); err != nil {
				return nil, err
			}
		}
	}
	return at, nil
}

// place puts a node where there may be one already. Folders merge, and anything else is replaced,
// never written through. A folder is made on disk; the rest is left to the caller.
func (t *tree) place(parent *node, name string, kind kind) (*node, error) {
	for above := parent; above != nil; above = above.parent {
		above.written = t.layer
	}
	if old := parent.children[name]; old != nil {
		if old.kind == folder && kind == folder {
			old.written = t.layer
			return old, nil
		}
		if err := t.remove(old); err != nil {
			return nil, err
		}
	}
	// The clone lets go of the rest of the path.
	placed := &node{kind: kind, name: strings.Clone(name), parent: parent, written: t.layer}
	where := placed.path()
	if len(where) > unix.PathMax {
		return nil, unix.ENAMETOOLONG
	}
	parent.children[placed.name] = placed
	if kind != folder {
		return placed, nil
	}
	placed.children = map[string]*node{}
	return placed, t.disk.Mkdir(where, 0o700)
}

func (t *tree) remove(n *node) error {
	delete(n.parent.children, n.name)
	return t.disk.RemoveAll(n.path())
}

// hide removes what lower layers put at n. It spares this layer's own entries, which may come
// before a whiteout or after it.
func (t *tree) hide(n *node) error {
	if n.written < t.layer {
		return t.remove(n)
	}
	return t.hideChildren(n)
}

func (t *tree) hideChildren(n *node) error {
	if n.pruned == t.layer {
		return nil
	}
	n.pruned = t.layer
	for _, child := range n.children {
		if err := t.hide(child); err != nil {
			return err
		}
	}
	return nil
}

// finish gives folders their modes and times, once nothing more will be written in them.
func (t *tree) finish(n *node) error {
	if n.kind != folder {
		return nil
	}
	for _, child := range n.children {
		if err := t.finish(child); err != nil {
			return err
		}
	}
	return errors.Join(t.disk.Chmod(n.path(), 0o755), t.disk.Chtimes(n.path(), n.modified, n.modified))
}
