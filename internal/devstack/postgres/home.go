//go:build linux

package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	dataName = "data"
	// Postgres is handed its folder as a descriptor. So it needs no right to the folders above,
	// which may be root's home, and its socket's path is short however long the folder's is.
	childFolder = "/proc/self/fd/3"
)

// A home is the folder that holds a cluster's data, socket and log.
type home struct {
	folder   *os.File
	binaries string
	// owner is nil unless this process is root, as which Postgres does not run.
	owner *syscall.Credential
}

func openHome(dir string) (*home, error) {
	// A cluster can be read only by the major version that made it. A new one has no such file.
	version, _ := os.ReadFile(filepath.Join(dir, dataName, "PG_VERSION"))
	binaries, err := findBinaries(strings.TrimSpace(string(version)))
	if err != nil {
		return nil, err
	}
	h := &home{binaries: binaries}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("creating Postgres's folder: %w", err)
	}
	// Whoever reaches the socket is trusted, so the folder's mode is the lock on the door.
	if err := os.Chmod(dir, 0o700); err != nil { //nolint:gosec // It is a folder.
		return nil, fmt.Errorf("closing Postgres's folder to others: %w", err)
	}
	if os.Geteuid() == 0 {
		if h.owner, err = serviceAccount(); err != nil {
			return nil, err
		}
		if err := os.Chown(dir, int(h.owner.Uid), int(h.owner.Gid)); err != nil {
			return nil, fmt.Errorf("giving Postgres its folder: %w", err)
		}
	}
	if h.folder, err = os.Open(dir); err != nil {
		return nil, fmt.Errorf("opening Postgres's folder: %w", err)
	}
	return h, nil
}

// shortPath names the folder within the 107 bytes that a socket's path may have.
func (h *home) shortPath() string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), h.folder.Fd())
}

// lock claims the folder. The server inherits the claim, so this also waits out one that is still
// shutting down after its parent was killed.
func (h *home) lock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	for {
		err := syscall.Flock(int(h.folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s is in use by another Postgres: stop that, or choose another folder: %w", h.folder.Name(), err)
		case <-time.After(pollInterval):
		}
	}
}

// initialise creates the data folder under another name first, so that an interrupted attempt is
// not taken for a cluster.
func (h *home) initialise(ctx context.Context) error {
	const draft = ".new"
	data := filepath.Join(h.folder.Name(), dataName)
	if _, err := os.Stat(data); err == nil {
		return nil
	}
	if err := os.RemoveAll(data + draft); err != nil {
		return fmt.Errorf("removing an unfinished Postgres cluster: %w", err)
	}
	output, err := h.command(ctx, "initdb", "--pgdata", childFolder+"/"+dataName+draft,
		"--username", superuser, "--auth", "trust", "--encoding", "UTF8", "--locale", "C").CombinedOutput()
	if err != nil {
		return fmt.Errorf("creating a Postgres cluster: %w\n%s", err, output)
	}
	if err := errors.Join(os.Rename(data+draft, data), h.folder.Sync()); err != nil {
		return fmt.Errorf("creating a Postgres cluster: %w", err)
	}
	return nil
}

func (h *home) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(h.binaries, program), args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC"}
	cmd.ExtraFiles = []*os.File{h.folder}
	// In a group of its own, a Ctrl-C does not take the database away from those still using it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.owner, Setpgid: true}
	return cmd
}

// findBinaries looks where distributions keep the server, which is off PATH, and then on PATH.
// With no major version asked for, it takes the newest.
func findBinaries(major string) (string, error) {
	if major == "" {
		major = "[1-9][0-9]"
	}
	for _, pattern := range []string{"/usr/lib/postgresql/" + major, "/usr/pgsql-" + major} {
		if found, _ := filepath.Glob(pattern + "/bin/initdb"); len(found) > 0 {
			return filepath.Dir(found[len(found)-1]), nil
		}
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		return "", errors.New(`the Postgres server is not installed: on Debian or Ubuntu, run "sudo apt-get install postgresql"`)
	}
	return filepath.Dir(initdb), nil
}

func serviceAccount() (*syscall.Credential, error) {
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, fmt.Errorf(`finding an account for Postgres, "postgres" or "nobody": %w`, err)
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, fmt.Errorf("reading the account %s: %w", account.Username, err)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}
