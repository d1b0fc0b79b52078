package inside

import (
	"os"
	"os/signal"
	"reflect"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An action is the kernel's struct sigaction.
type action struct {
	handler uintptr
	_       [3]uint64
}

const sigIgnore = 1

// sigaction fails only for SIGKILL and SIGSTOP, which have no other action.
func sigaction(number unix.Signal, next *action) (before action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&before)), 8, 0, 0)
	return before
}

// spareSignals are all but the two that a helper needs.
func spareSignals(yield func(unix.Signal) bool) {
	for number := unix.Signal(1); number <= 64; number++ {
		if number != unix.SIGURG && number != unix.SIGCHLD && !yield(number) {
			return
		}
	}
}

// defaultSignals keeps a job from inheriting any signal as ignored.
func defaultSignals() {
	for number := range spareSignals {
		sigaction(number, &action{})
	}
}

// shrugOffSignals makes a cell's init proof against its jobs, which share its uid.
//
// The default action will not do: a kernel keeps such a signal from a pid 1 only if the thread that
// it is aimed at does not block it, and each of Go's does at times. Nor will Go's handler, which
// takes a forged fault for a real one.
func shrugOffSignals() {
	// Otherwise one thread blocks them for good, and what a job queued there would count against the next.
	signal.Notify(make(chan os.Signal, 1))
	gos := sigaction(unix.SIGURG, nil)
	for number := range spareSignals {
		// Go gives a child the default for the signals that it handles. Exec does so for any with a handler.
		next := gos
		if next.handler = sigIgnore; sigaction(number, nil).handler != gos.handler {
			next.handler = reflect.ValueOf(doNothing).Pointer()
		}
		sigaction(number, &next)
	}
}

// doNothing is called by the kernel, outside Go's runtime.
//
//go:nosplit
//go:norace
func doNothing() {}

// onChildExit calls reap whenever a child may have ended.
func onChildExit(reap func()) {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func() {
		for range exits {
			reap()
		}
	}()
}
