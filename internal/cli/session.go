package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sandq-dev/sandq/client"
	"github.com/sandq-dev/sandq/internal/devfile"
	"github.com/sandq-dev/sandq/internal/trust"
	"github.com/sandq-dev/sandq/render"
)

// A session is what a client command works with.
type session struct {
	*client.Client
	stdin          io.Reader
	stdout, stderr io.Writer
	json           bool
}

type action func(ctx context.Context, s *session, args []string) error

// connected makes cmd a client command: it takes the flags that find a gateway, and runs act.
func connected(cmd *cobra.Command, act action) *cobra.Command {
	var (
		s      session
		config client.Config
		caFile string
	)
	flags := cmd.Flags()
	flags.StringVar(&config.Address, "address", "", "a gateway's gRPC `HOST:PORT`, or several with commas between (default: the running sandq dev)")
	flags.StringVar(&config.APIKey, "api-key", "", "the API `KEY`; other users can see a flag, so prefer SANDQ_API_KEY")
	flags.StringVar(&caFile, "tls-ca", "", "use TLS, trusting the certificates in this PEM `FILE`")
	flags.BoolVar(&config.Plaintext, "plaintext", false, "use no TLS, even off loopback, where others can then read the key")
	flags.DurationVar(&config.RetryFor, "retry-for", client.DefaultRetryFor, "how long to outlast an outage of the gateway")
	flags.BoolVar(&s.json, "json", false, "print JSON as the HTTP API gives it, one object a line")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err = locate(&config, devfile.Find); err != nil {
			return err
		}
		// A variable that names a fleet's authority stays set while one talks to something else.
		if !config.Plaintext {
			if config.TLS, err = Trusting(caFile); err != nil {
				return err
			}
		}
		if s.Client, err = client.New(config); err != nil {
			return err
		}
		defer s.Close()
		s.stdin, s.stdout, s.stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
		return act(cmd.Context(), &s, args)
	}
	return cmd
}

// locate falls back on the running `sandq dev`, whose key goes to no address but its own.
func locate(config *client.Config, findDev func() (devfile.Server, error)) error {
	if config.Address != "" {
		if config.APIKey == "" {
			return fmt.Errorf("no API key for %s: set SANDQ_API_KEY", config.Address)
		}
		return nil
	}
	dev, err := findDev()
	if err != nil {
		return fmt.Errorf("%w: start one, or set SANDQ_ADDRESS and SANDQ_API_KEY", err)
	}
	config.Address, config.APIKey = dev.Address, cmp.Or(config.APIKey, dev.APIKey)
	// The address is one of this machine's own, though it may be written as 0.0.0.0.
	config.Plaintext = true
	return nil
}

// Trusting is the TLS configuration that the flag --tls-ca asks for, or nil without it.
func Trusting(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	}
	roots, err := trust.Roots(caFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// note tells the user something, apart from the command's output.
func (s *session) note(format string, args ...any) {
	fmt.Fprintln(s.stderr, "sandq:", render.Visible(fmt.Sprintf(format, args...)))
}

// open opens a file to read, or standard input for "-".
func (s *session) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(s.stdin), nil
	}
	return os.Open(path)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// interrupted is the status that a shell reports after Ctrl-C.
const interrupted ExitStatus = 130

// interruptible returns a context that the first Ctrl-C ends. A second ends the process.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// arguments checks the number of a command's arguments, and shows its form if that is wrong.
func arguments(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return errors.New("usage: " + cmd.UseLine())
		}
		return nil
	}
}
