//go:build linux

package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const nobody = 65534

// onePerProcess runs each job as a command. Its folder is made in memory and off the clock, which
// is more than sandq and go-judge are granted. asNobody keeps a program with no sandbox from being root.
func onePerProcess(commandFor func(ctx context.Context, job *sandqv1.Job, dir string) *exec.Cmd, asNobody bool) runner {
	return func(ctx context.Context, jobs []*sandqv1.Job, p pace) (turn, error) {
		scratch, err := os.MkdirTemp("/dev/shm", "sandq-bench-")
		if err != nil {
			return turn{}, err
		}
		defer os.RemoveAll(scratch)
		asNobody := asNobody && os.Geteuid() == 0
		if err = layOut(scratch, jobs); err == nil && asNobody {
			err = handOver(scratch)
		}
		if err != nil {
			return turn{}, err
		}
		return p.each(ctx, len(jobs), func(ctx context.Context, i int) (outcome, error) {
			return inSteps(jobs[i], func(job *sandqv1.Job) (outcome, error) {
				limited, cancel := context.WithTimeout(ctx, jobTimeout)
				defer cancel()
				cmd := commandFor(limited, job, filepath.Join(scratch, strconv.Itoa(i)))
				if asNobody {
					cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
				}
				var stdout, stderr strings.Builder
				cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = environment(job), &stdout, &stderr, jobTimeout
				if input := stdin(job); input != "" {
					cmd.Stdin = strings.NewReader(input)
				}
				if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
					return outcome{}, errors.Join(err, ctx.Err())
				}
				return outcome{shellStatus(cmd.ProcessState), stdout.String(), stderr.String()}, nil
			})
		})
	}
}

func layOut(scratch string, jobs []*sandqv1.Job) error {
	for i, job := range jobs {
		for name, content := range folder(job) {
			if !filepath.IsLocal(name) {
				return errors.New("the path " + strconv.Quote(name) + " leads out of the job's folder")
			}
			path := filepath.Join(scratch, strconv.Itoa(i), name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil { //nolint:gosec // A job may execute its files.
				return err
			}
		}
	}
	return nil
}

// handOver gives a folder to the user that the bare interpreter runs as. The top goes last, so
// that this user cannot change what is being walked.
func handOver(scratch string) error {
	err := filepath.WalkDir(scratch, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == scratch {
			return err
		}
		return os.Lchown(path, nobody, nobody) //nolint:gosec // See above.
	})
	return errors.Join(err, os.Chown(scratch, nobody, nobody))
}

func shellStatus(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

func bareCommand(ctx context.Context, job *sandqv1.Job, dir string) *exec.Cmd {
	args := command(job)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = dir
	return cmd
}

// bubblewrapCommand has the fewest mounts that ordinary programs work with, and neither the
// cgroup nor the seccomp filter that sandq pays for.
func bubblewrapCommand(ctx context.Context, job *sandqv1.Job, dir string) *exec.Cmd {
	args := strings.Fields(`--unshare-all --die-with-parent --cap-drop ALL --ro-bind /usr /usr
		--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
		--ro-bind-try /etc/alternatives /etc/alternatives --ro-bind-try /etc/ld.so.cache /etc/ld.so.cache
		--dev-bind /dev/null /dev/null --dir /tmp --chdir /job --bind`)
	return exec.CommandContext(ctx, "bwrap", append(append(args, dir, "/job", "--"), command(job)...)...)
}
