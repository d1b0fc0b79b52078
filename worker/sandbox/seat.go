package sandbox

import (
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/inside"
	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// A seat is what a cell's next job will use: its standard streams, its control socket and, if it
// is to start warm, a child that is already forked and confined.
type seat struct {
	forker *Forker
	// server is a pidfd of the child's parent, which alone can tell how the child ends.
	server int
	streams
	// control is the worker's end of the control socket. farControl is the other until it is sent.
	control, farControl int
	// channel is the worker's end of a resident job's standard input, and otherwise -1.
	channel int
}

// streams are a process's standard streams. Input is a file, so that a job can seek in it or leave
// it unread. The worker keeps the job's ends of the pipes too, and so is not woken by their closing.
type streams struct {
	stdin          int
	stdout, stderr pipe
}

type pipe struct{ reader, writer int }

func newStreams() (streams, error) {
	stdin, stdinErr := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	stdout, stdoutErr := newPipe()
	stderr, stderrErr := newPipe()
	return streams{stdin, stdout, stderr}, errors.Join(stdinErr, stdoutErr, stderrErr)
}

func newPipe() (pipe, error) {
	ends := []int{-1, -1}
	if err := unix.Pipe2(ends, unix.O_CLOEXEC); err != nil {
		return pipe{-1, -1}, err
	}
	_, err := unix.FcntlInt(uintptr(ends[0]), unix.F_SETFL, unix.O_NONBLOCK)
	// The mode lets the job open /dev/stdout. Nobody else can name the pipe.
	return pipe{ends[0], ends[1]}, errors.Join(err, unix.Fchmod(ends[1], 0o666))
}

func (s streams) close() {
	link.CloseAll(s.stdin, s.stdout.reader, s.stdout.writer, s.stderr.reader, s.stderr.writer)
}

// prepare gives the cell a seat, with a child of forker's in it unless that is nil.
func (c *cell) prepare(forker *Forker, atLeisure bool) error {
	streams, err := newStreams()
	ends, pairErr := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if pairErr != nil {
		ends = [2]int{-1, -1}
	}
	s := &seat{forker: forker, server: -1, streams: streams, control: ends[0], farControl: ends[1], channel: -1}
	if c.seat = s; c.resident {
		err = errors.Join(err, s.openChannel(c.watcher))
	}
	if err := errors.Join(err, pairErr, c.watcher.add(s.control, s.stdout.reader, s.stderr.reader)); err != nil {
		return fmt.Errorf("making the job's streams: %w", err)
	}
	if forker == nil {
		return nil
	}
	defer s.handedOver()
	s.server, err = forker.fork(c.number, atLeisure, append(append(s.jobEnds(), c.pidfd), c.group.Doors...))
	return err
}

func (s *seat) openChannel(w *watcher) error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	link.CloseAll(s.stdin)
	s.channel, s.stdin = ends[0], ends[1]
	return w.add(s.channel)
}

func (s *seat) jobEnds() []int {
	return []int{s.stdin, s.stdout.writer, s.stderr.writer, s.farControl}
}

// handedOver leaves the far end to its new holder, whose death then shows as the socket's end.
func (s *seat) handedOver() {
	link.CloseAll(s.farControl)
	s.farControl = -1
}

func (s *seat) feed(stdin Content) error {
	if s.channel >= 0 {
		return nil
	}
	if err := stdin.fill(s.stdin); err != nil {
		return err
	}
	return seal(s.stdin)
}

// fill writes an empty file, and leaves it ready to be read.
func (c Content) fill(file int) error {
	if c.Size == 0 {
		return nil
	}
	if err := c.Write(descriptor(file)); err != nil {
		return err
	}
	_, err := unix.Seek(file, 0, io.SeekStart)
	return err
}

// start sets the job going.
func (c *cell) start(command Command) error {
	if c.seat.forker != nil {
		return c.seat.send(command)
	}
	if c.sandbox.cgroups.Unified() {
		return c.startCold(command, []int{c.group.Dir})
	}
	return c.group.WithVisitor(func() error { return c.startCold(command, c.group.Doors) })
}

func (c *cell) startCold(command Command, cgroup []int) error {
	s := c.seat
	err := c.init.Send(inside.Order{Do: inside.Start}, append(s.jobEnds(), cgroup...)...)
	s.handedOver()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	if err := s.send(command); err != nil {
		return err
	}
	_, err = c.init.Await()
	return err
}

func (s *seat) send(command Command) error {
	for rest := command.Encode(); len(rest) > 0; {
		sent, err := unix.SendmsgN(s.control, rest, nil, nil, unix.MSG_NOSIGNAL)
		if err != nil && !errors.Is(err, unix.EINTR) {
			if _, _, fault := s.exit(); fault != nil {
				err = fault
			}
			return fmt.Errorf("%w: %w", ErrNotStarted, err)
		}
		rest = rest[max(sent, 0):]
	}
	return unix.Shutdown(s.control, unix.SHUT_WR)
}

// exit tells how the job's process ended, if it has.
func (s *seat) exit() (exit inside.Exit, ended bool, err error) {
	var line [512]byte
	size, _, err := unix.Recvfrom(s.control, line[:], unix.MSG_DONTWAIT)
	if errors.Is(err, unix.EAGAIN) {
		return exit, false, nil
	}
	exit, err = inside.DecodeExit(string(line[:max(size, 0)]))
	return exit, true, err
}

// dismiss ends the seat's child, if it has one: given no command, it exits.
func (s *seat) dismiss(w *watcher) (err error) {
	if s.forker == nil {
		return nil
	}
	if err := unix.Shutdown(s.control, unix.SHUT_WR); err != nil {
		return err
	}
	w.wakeAt(time.Now().Add(exitPatience))
	if !w.wait(func() (ended bool) { _, ended, err = s.exit(); return ended }) {
		return errors.New("an idle child did not exit")
	}
	return err
}

func (s *seat) close() {
	s.streams.close()
	link.CloseAll(s.control, s.farControl, s.server, s.channel)
}

// A descriptor is an io.Writer that, unlike an os.File, costs nothing to make.
type descriptor int

func (d descriptor) Write(data []byte) (written int, err error) {
	for written < len(data) && (err == nil || errors.Is(err, unix.EINTR)) {
		var n int
		n, err = unix.Write(int(d), data[written:])
		written += max(n, 0)
	}
	return written, err
}
