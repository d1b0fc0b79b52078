// Package untar owns the unpacking of a snapshot, whose names and links untrusted code chose.
package untar

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Into unpacks an archive into a folder that is new or empty, and writes nothing outside it. Links
// that might lead outside are left out and returned, since other programs would follow them.
func Into(dir string, r io.Reader) (skipped []string, err error) {
	archive := tar.NewReader(r)
	// No folder is made for an archive that does not even begin.
	header, err := archive.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	root, openErr := openEmpty(dir)
	if openErr != nil {
		return nil, openErr
	}
	defer root.Close()
	for ; err == nil; header, err = archive.Next() {
		if header.Typeflag == tar.TypeSymlink && !staysInside(header.Name, header.Linkname) {
			skipped = append(skipped, header.Name)
		} else if err = create(root, header, archive); err != nil {
			break
		}
	}
	if !errors.Is(err, io.EOF) {
		return skipped, fmt.Errorf("%s is incomplete: %w", dir, err)
	}
	return skipped, nil
}

func openEmpty(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil { //nolint:gosec // The umask decides, as for mkdir.
		return nil, err
	}
	if present, err := os.ReadDir(dir); err != nil {
		return nil, err
	} else if len(present) > 0 {
		return nil, fmt.Errorf("%s is not empty; give a new folder, so that nothing in it is replaced or mixed in", dir)
	}
	return os.OpenRoot(dir)
}

// staysInside lets a target go up only at its start: after a name, which may be another link, ".."
// could lead anywhere.
func staysInside(name, target string) bool {
	down := target
	for strings.HasPrefix(down, "../") {
		down = down[len("../"):]
	}
	return !path.IsAbs(target) && !strings.ContainsAny(target, `\:`) && !strings.Contains("/"+down+"/", "/../") &&
		filepath.IsLocal(path.Join(path.Dir(name), target))
}

// create keeps permission bits as far as the umask allows, but never locks the owner out.
func create(root *os.Root, header *tar.Header, content io.Reader) error {
	name, mode := filepath.FromSlash(strings.TrimSuffix(header.Name, "/")), fs.FileMode(header.Mode&0o777)
	switch header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(name, mode|0o700)
	case tar.TypeSymlink:
		return root.Symlink(filepath.FromSlash(header.Linkname), name)
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return root.Chtimes(name, header.ModTime, header.ModTime)
}
