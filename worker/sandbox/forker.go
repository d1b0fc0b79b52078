package sandbox

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/inside"
	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

const (
	// One server's children share its hash seed and address layout, so it is replaced after
	// this many of them, or this long.
	serverForks = 10_000
	serverLife  = 10 * time.Minute
	// A server forks one child at a time, which keeps about this many CPUs busy.
	cpusPerServer = 4
	// startPatience is how long a server may take to start, and retryDelay how long one that
	// failed to is not tried again.
	startPatience = 2 * time.Minute
	retryDelay    = time.Minute
)

// A Launch describes a fork server: an interpreter that loads what jobs will need, and then forks.
//
// It finds its link to the worker at descriptor 3, and first sends a JSON string, its greeting.
// Each message to it asks for a child, and is true if there is time to spare before its job. It
// comes with descriptors: the job's three standard streams, its control socket, a pidfd of its
// cell's init, and the doors of its cgroup. The child enters these, drops every privilege, and only
// then reads the control socket. When the link closes, the server sees its children out and ends.
type Launch = inside.Launch

// A Forker keeps fork servers of one kind. They start when first needed.
type Forker struct {
	warden *warden
	launch Launch
	slots  []serverSlot
	// lasting says that its children may live for days, and keep their server alive as long.
	lasting bool

	replacements sync.WaitGroup
}

// A serverSlot holds one server at a time.
type serverSlot struct {
	mu        sync.Mutex
	server    *server
	replacing bool
	// former is the server before this one, kept by a lasting Forker until it has ended.
	former   *server
	failure  error
	failedAt time.Time
}

type server struct {
	link     *link.Link
	pidfd    int
	greeting string
	started  time.Time
	forks    int
}

// NewForker makes a Forker, which lasts as long as the sandbox.
func (s *Sandbox) NewForker(launch Launch) *Forker {
	f := &Forker{warden: s.warden, launch: launch, slots: make([]serverSlot, 1+(s.cpus-1)/cpusPerServer)}
	s.adding.Lock()
	defer s.adding.Unlock()
	s.forkers = append(s.forkers, f)
	return f
}

// NewLastingForker makes a Forker for resident jobs. It replaces a server only once the one before
// has seen all its children out, so that however those are spread in time they hold on to two.
func (s *Sandbox) NewLastingForker(launch Launch) *Forker {
	f := s.NewForker(launch)
	f.slots, f.lasting = f.slots[:1], true
	return f
}

// Greeting starts a server if none is up, and gives what it said when it was ready.
func (f *Forker) Greeting() (string, error) {
	slot := &f.slots[0]
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if err := f.ensure(slot); err != nil {
		return "", err
	}
	return slot.server.greeting, nil
}

// fork asks a server for a child, without waiting for it, and returns a new pidfd of that server.
// Cells are spread over the servers.
func (f *Forker) fork(cell int, atLeisure bool, fds []int) (pidfd int, err error) {
	slot := &f.slots[cell%len(f.slots)]
	slot.mu.Lock()
	defer slot.mu.Unlock()
	for range 2 { // The server may have died since it was last asked.
		if err = f.ensure(slot); err != nil {
			return -1, err
		}
		if err = slot.server.link.Send(atLeisure, fds...); err == nil {
			break
		}
		slot.install(nil)
	}
	if err != nil {
		return -1, fmt.Errorf("asking for a fork: %w", err)
	}
	s := slot.server
	if s.forks++; !slot.replacing && (s.forks >= serverForks || time.Since(s.started) > serverLife) && slot.alone() {
		slot.replacing = true
		f.replacements.Go(func() { f.replace(slot) })
	}
	return unix.FcntlInt(uintptr(s.pidfd), unix.F_DUPFD_CLOEXEC, 0)
}

func (f *Forker) ensure(slot *serverSlot) error {
	if slot.server == nil && time.Since(slot.failedAt) > retryDelay {
		if slot.server, slot.failure = f.start(); slot.failure != nil {
			slot.failedAt = time.Now()
		}
	}
	return slot.failure
}

// replace lets the old server go on until its successor is ready. If that fails to start, the
// next fork tries again and hears why.
func (f *Forker) replace(slot *serverSlot) {
	successor, _ := f.start()
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if f.lasting && slot.server != nil {
		_ = slot.server.link.Close()
		slot.former, slot.server = slot.server, nil
	}
	slot.install(successor)
	slot.replacing, slot.failure, slot.failedAt = false, nil, time.Time{}
}

// alone tells that no former server is left.
func (slot *serverSlot) alone() bool {
	if slot.former != nil && hasEnded(slot.former.pidfd) {
		link.CloseAll(slot.former.pidfd)
		slot.former = nil
	}
	return slot.former == nil
}

func (slot *serverSlot) install(s *server) {
	if slot.server != nil {
		_ = slot.server.link.Close()
		link.CloseAll(slot.server.pidfd)
	}
	slot.server = s
}

func (f *Forker) start() (*server, error) {
	// An interpreter chooses its buffering by what its streams are, so these are like a job's.
	streams, err := newStreams()
	defer streams.close()
	if err != nil {
		return nil, err
	}
	near, pidfd, err := f.warden.spawn(inside.Spawn{Role: inside.Launcher}, streams.stdin, streams.stdout.writer, streams.stderr.writer)
	if err != nil {
		return nil, err
	}
	s := &server{link: near, pidfd: pidfd, started: time.Now()}
	giveUp := time.AfterFunc(startPatience, func() { _ = near.Close() })
	defer giveUp.Stop()
	if err = near.Send(f.launch); err == nil {
		err = inside.OpenSources(near, &f.launch.Root)
	}
	if err == nil {
		_, err = near.Receive(&s.greeting)
	}
	if err != nil {
		var said Output
		said.readFrom(streams.stderr.reader, keptBytes)
		kill(pidfd)
		link.CloseAll(pidfd)
		return nil, errors.Join(fmt.Errorf("starting a fork server: %w: %s", err, said.Data), near.Close())
	}
	return s, nil
}

func (f *Forker) close() {
	f.replacements.Wait()
	for i := range f.slots {
		f.slots[i].install(nil)
		f.slots[i].alone()
	}
}
