package inside

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// ProxyAddress is where a job that has hosts finds its proxy.
const ProxyAddress = "127.0.0.1:3128"

// listen makes a socket that stays in the cell's network namespace, whichever process accepts on it.
// So the cell needs no interface but loopback, and has no route to filter.
func listen() ([]int, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	at := netip.MustParseAddrPort(ProxyAddress)
	if err = unix.Bind(socket, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}); err == nil {
		err = unix.Listen(socket, unix.SOMAXCONN)
	}
	return []int{socket}, err
}
