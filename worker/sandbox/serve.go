package sandbox

import (
	"net"
	"os"

	"github.com/sandq-dev/sandq/worker/sandbox/inside"
)

// ProxyAddress is where a job finds its Server.
const ProxyAddress = inside.ProxyAddress

// A Server answers a job's connections from outside its cell. stop closes the listener and every
// connection, so that the cell's next job finds none.
type Server func(net.Listener) (stop func())

func (c *cell) serve(server Server) (stop func(), err error) {
	if server == nil {
		return func() {}, nil
	}
	fds, err := c.init.Call(inside.Order{Do: inside.Listen})
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fds[0]), "proxy")
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	return server(listener), nil
}
