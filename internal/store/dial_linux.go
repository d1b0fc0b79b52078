package store

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// limitRetransmission covers what keep-alives do not: a connection with data in flight.
func limitRetransmission(network, _ string, socket syscall.RawConn) error {
	if network == "unix" {
		return nil
	}
	var refused error
	err := socket.Control(func(fd uintptr) {
		refused = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(deadLinkAfter.Milliseconds()))
	})
	return errors.Join(err, refused)
}
