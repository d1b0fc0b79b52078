package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrNotMounted tells that the machine shows no cgroups at all.
var ErrNotMounted = errors.New("no cgroup file system is mounted")

// A WithheldError tells that the worker's group is not offered a controller.
type WithheldError struct {
	Controller, Dir string
	// Switches are the files that have to enable it, the highest first. There are none if even the
	// highest group in view lacks it.
	Switches []string
}

func (e *WithheldError) Error() string {
	return fmt.Sprintf("the %s controller is not delegated to %s", e.Controller, e.Dir)
}

// A ClosedError tells that the worker's group is another user's.
type ClosedError struct {
	// Paths are the group's folder and those of its files that delegation hands over.
	Paths []string
}

func (e *ClosedError) Error() string { return e.Paths[0] + " is not delegated to this user" }

// checkDelegation tells what keeps this process from managing a v2 group.
func checkDelegation(dir string) error {
	if controller := withheldFrom(dir); controller != "" {
		e := &WithheldError{Controller: controller, Dir: dir}
		for ; withheldFrom(dir) != ""; dir = filepath.Dir(dir) {
			if isHighest(dir) {
				return &WithheldError{Controller: withheldFrom(dir), Dir: e.Dir}
			}
			e.Switches = slices.Insert(e.Switches, 0, filepath.Dir(dir)+"/cgroup.subtree_control")
		}
		return e
	}
	paths := []string{dir, dir + "/cgroup.procs", dir + "/cgroup.threads", dir + "/cgroup.subtree_control"}
	closed := func(path string) bool { return errors.Is(unix.Access(path, unix.W_OK), unix.EACCES) }
	// Nobody should be advised to hand the whole machine over.
	if !isHighest(dir) && slices.ContainsFunc([]string{paths[0], paths[1], paths[3]}, closed) {
		return &ClosedError{paths}
	}
	return nil
}

// withheldFrom names a controller that the group lacks, if there is one.
func withheldFrom(dir string) string {
	offered, _ := os.ReadFile(dir + "/cgroup.controllers")
	for _, controller := range controllers {
		if !slices.Contains(strings.Fields(string(offered)), controller) {
			return controller
		}
	}
	return ""
}

func isHighest(dir string) bool {
	_, err := os.Stat(filepath.Dir(dir) + "/cgroup.controllers")
	return err != nil || dir == "/"
}
