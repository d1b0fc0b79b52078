// Command sandq is the one binary: the client everywhere, and on Linux the servers too. This
// package holds only their flags and wiring.
package main

import (
	"os"

	"github.com/sandq-dev/sandq/internal/cli"
)

func main() {
	root := cli.NewRoot()
	addServerCommands(root)
	os.Exit(cli.Execute(root))
}
