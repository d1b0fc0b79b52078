// Package link owns the sockets between the worker and its helper processes, which carry JSON
// messages with descriptors attached.
package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	maxMessage     = 128 << 10
	maxDescriptors = 40
)

// A Link is one end of a socket pair that keeps messages apart. It serves one call at a time.
type Link struct {
	file   *os.File
	buffer []byte
}

// Pair makes a link and the descriptor of its other end, which is for another process.
func Pair() (*Link, int, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, -1, fmt.Errorf("making a socket pair: %w", err)
	}
	return Open(ends[0]), ends[1], nil
}

// Open takes over one end of a pair.
func Open(fd int) *Link {
	unix.CloseOnExec(fd)
	_ = unix.SetNonblock(fd, true) // It can fail only for a bad descriptor, as every use then does.
	return &Link{file: os.NewFile(uintptr(fd), "link"), buffer: make([]byte, maxMessage)}
}

// Close hangs up, which the other end sees as io.EOF.
func (l *Link) Close() error { return l.file.Close() }

// Send sends a message with copies of the descriptors.
func (l *Link) Send(message any, fds ...int) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	raw, err := l.file.SyscallConn()
	if err != nil {
		return err
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	waitErr := raw.Write(func(fd uintptr) bool {
		err = unix.Sendmsg(int(fd), data, rights, nil, unix.MSG_NOSIGNAL)
		return !errors.Is(err, unix.EAGAIN)
	})
	return errors.Join(waitErr, err)
}

// Receive waits for a message, and returns the descriptors that came with it.
func (l *Link) Receive(message any) ([]int, error) {
	raw, err := l.file.SyscallConn()
	if err != nil {
		return nil, err
	}
	rights := make([]byte, unix.CmsgSpace(4*maxDescriptors))
	var size, rightsSize int
	waitErr := raw.Read(func(fd uintptr) bool {
		size, rightsSize, _, _, err = unix.Recvmsg(int(fd), l.buffer, rights, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err := errors.Join(waitErr, err); err != nil {
		return nil, err
	}
	if size == 0 {
		return nil, io.EOF
	}
	controls, err := unix.ParseSocketControlMessage(rights[:rightsSize])
	if err != nil {
		return nil, err
	}
	var fds []int
	if len(controls) > 0 {
		if fds, err = unix.ParseUnixRights(&controls[0]); err != nil {
			return nil, err
		}
	}
	return fds, json.Unmarshal(l.buffer[:size], message)
}

type reply struct {
	Error string `json:",omitempty"`
}

// Call sends a request and waits for its Reply.
func (l *Link) Call(request any, fds ...int) ([]int, error) {
	if err := l.Send(request, fds...); err != nil {
		return nil, err
	}
	return l.Await()
}

// Await waits for a Reply.
func (l *Link) Await() ([]int, error) {
	var r reply
	fds, err := l.Receive(&r)
	if r.Error != "" {
		return nil, errors.New(r.Error)
	}
	return fds, err
}

// Reply answers a Call, and closes the descriptors that it hands over.
func (l *Link) Reply(fds []int, failure error) error {
	defer CloseAll(fds...)
	if failure != nil {
		return l.Send(reply{failure.Error()})
	}
	return l.Send(reply{}, fds...)
}

// CloseAll closes descriptors that nothing was written through, so that there is no error to tell.
func CloseAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
