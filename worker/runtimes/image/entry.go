package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
)

// A layer deletes with entries of these names.
const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// apply carries out one entry of a layer. Owners and extended attributes are dropped, and file
// capabilities with them.
func (t *tree) apply(name string, header *tar.Header, body io.Reader) error {
	if name == "/" || header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	dir, base := path.Split(name)
	hidden, isWhiteout := strings.CutPrefix(base, whiteoutPrefix)
	parent, err := t.walk(dir, !isWhiteout || base == opaqueMarker)
	switch {
	case err != nil:
		return err
	case base == opaqueMarker:
		return t.hideChildren(parent)
	case !isWhiteout:
		return t.add(parent, base, header, body)
	case parent != nil && parent.children[hidden] != nil:
		return t.hide(parent.children[hidden])
	}
	return nil
}

func (t *tree) add(parent *node, name string, header *tar.Header, body io.Reader) error {
	var made kind
	switch header.Typeflag {
	case tar.TypeLink:
		return t.link(parent, name, header.Linkname)
	case tar.TypeDir:
		made = folder
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		made = file
	case tar.TypeSymlink:
		made = symlink
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		made = omitted
	default:
		return fmt.Errorf("tar entries of type %q are not supported", header.Typeflag)
	}
	placed, err := t.place(parent, name, made)
	if err != nil {
		return err
	}
	placed.modified = header.ModTime
	switch made {
	case file:
		return t.write(placed, header.Mode&0o111 != 0, body)
	case symlink:
		return t.disk.Symlink(header.Linkname, placed.path())
	}
	return nil
}

// write keeps only whether a file can be run: a job is never its owner, and must be able to read it.
// It keeps the time, since Python ignores a .pyc whose source has another.
func (t *tree) write(n *node, executable bool, body io.Reader) error {
	mode := os.FileMode(0o644)
	if executable {
		mode = 0o755
	}
	written, err := t.disk.OpenFile(n.path(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(written, body)
	return errors.Join(err, written.Chmod(mode), written.Close(), t.disk.Chtimes(n.path(), n.modified, n.modified))
}

// link makes a hard link. One to a symbolic link is to the link itself.
func (t *tree) link(parent *node, name, target string) error {
	dir, base := path.Split(path.Join("/", target))
	holder, err := t.walk(dir, false)
	if err != nil {
		return err
	}
	if holder == nil || holder.children[base] == nil || holder.children[base].kind == folder {
		return fmt.Errorf("it is a hard link to %.200q, which is not a file of the image", target)
	}
	original := holder.children[base]
	if original == parent.children[name] {
		return nil
	}
	placed, err := t.place(parent, name, original.kind)
	if err != nil || placed.kind == omitted {
		return err
	}
	return t.disk.Link(original.path(), placed.path())
}
