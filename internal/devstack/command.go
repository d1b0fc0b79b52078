//go:build linux

package devstack

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// RunCommand runs a program with the way into the stack in its environment, passes it what arrives
// on signals, and returns its exit status as a shell would give it. If the stack fails, the program
// gets SIGTERM, and the error says why.
func (s *Stack) RunCommand(cmd *exec.Cmd, signals <-chan os.Signal) (int, error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "SANDQ_ADDRESS="+s.Server.Address, "SANDQ_URL="+s.Server.URL, "SANDQ_API_KEY="+s.Server.APIKey, "SANDQ_TLS_CA=")
	// A signal must arrive once, since programs take a second Ctrl-C for "stop now". So the program
	// gets a process group of its own, unless it needs ours to read the terminal.
	_, err := foregroundGroup()
	ownGroup := err != nil
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: ownGroup, Pdeathsig: syscall.SIGKILL}

	// Pdeathsig fires when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("starting the command: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	var failure error
	for {
		// A signal fails only if the program has just exited.
		select {
		case failure = <-s.failed:
			if ownGroup {
				_ = unix.Kill(-cmd.Process.Pid, unix.SIGTERM)
			} else {
				_ = cmd.Process.Signal(unix.SIGTERM)
			}
		case received := <-signals:
			if signal := received.(syscall.Signal); ownGroup {
				_ = unix.Kill(-cmd.Process.Pid, signal)
			} else if !fromKeyboard(signal) {
				_ = cmd.Process.Signal(signal)
			}
		case err := <-exited:
			status, err := exitStatus(err)
			return status, errors.Join(failure, err)
		}
	}
}

// foregroundGroup fails unless standard input is this process's terminal.
func foregroundGroup() (int, error) {
	group, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	return int(group), err
}

// fromKeyboard tells whether the terminal is likely to have sent the signal to our whole group.
func fromKeyboard(signal syscall.Signal) bool {
	group, err := foregroundGroup()
	return err == nil && group == unix.Getpgrp() && (signal == unix.SIGINT || signal == unix.SIGQUIT)
}

func exitStatus(err error) (int, error) {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}
