// Package inside owns what runs within the sandbox's namespaces: the warden, each cell's init,
// and the launcher of fork servers. All three are this same program, started under another name.
//
//	worker
//	└─ warden              pid 1 of the outer user and pid namespace; all dies with it
//	   ├─ fork server      forks children straight into cells
//	   └─ cell's init      pid 1 of a nested user and pid namespace; starts cold jobs
package inside

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// A Role is the name that a helper is started under.
type Role string

// The helpers.
const (
	Warden   Role = "sandq-warden"
	Cell     Role = "sandq-cell"
	Launcher Role = "sandq-launcher"
)

// linkFD is where every helper finds its link to the worker.
const linkFD = 3

// A helper takes over here and not in main, which spares it the set-up of most other packages and
// lets any program that imports the sandbox, a test for one, be its own helper.
func init() {
	serve := map[Role]func(*link.Link) error{Warden: runWarden, Cell: runCell, Launcher: runLauncher}[Role(os.Args[0])]
	if serve == nil {
		return
	}
	if err := serve(link.Open(linkFD)); !errors.Is(err, io.EOF) {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		os.Exit(1)
	}
	os.Exit(0)
}

// answer replies to the worker's requests until it hangs up. Their descriptors are closed after.
func answer[Request any](worker *link.Link, handle func(Request, []int) ([]int, error)) error {
	for {
		var request Request
		fds, err := worker.Receive(&request)
		if err != nil {
			return err
		}
		replyFDs, failure := handle(request, fds)
		link.CloseAll(fds...)
		if err := worker.Reply(replyFDs, failure); err != nil {
			return io.EOF
		}
	}
}
