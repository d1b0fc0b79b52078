package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// maxSecretInput is well past what the gateway takes, which words that limit.
	maxSecretInput = 1 << 20
	// maxTyped is where package term stops adding to a line.
	maxTyped = 4096
)

var secretTable = table[*sandqv1.Secret]{
	header: []string{"NAME", "SET"},
	row:    func(s *sandqv1.Secret) []string { return []string{s.Name, timeText(s.UpdateTime)} },
}

func secretsCommand() *cobra.Command {
	return group("secrets", "Manage values that jobs can be given and nobody can read back", setSecretCommand(),
		connected(&cobra.Command{Use: "list", Short: "List the names of secrets", Args: arguments(0)}, listSecrets),
		connected(&cobra.Command{Use: "delete NAME", Short: "Delete a secret; jobs that wait for it are rejected", Args: arguments(1)}, deleteSecret))
}

func setSecretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Store a secret from a prompt, standard input or a file",
		Long: "Store a secret from a prompt, standard input or a file. One line ending at its end is dropped.",
		Example: "  sandq secrets set API_TOKEN\n  printenv API_TOKEN | sandq secrets set API_TOKEN\n" +
			"  sandq secrets set DEPLOY_KEY --from-file key.pem",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "=") {
				return errors.New("give only the name: a value among the arguments would show in `ps` and in your shell's history")
			}
			return arguments(1)(cmd, args)
		},
	}
	path := cmd.Flags().String("from-file", "", "`file` that holds the value")
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		value, err := readSecret(cmd, *path)
		if err != nil {
			return err
		}
		secret, err := s.SetSecret(ctx, args[0], value)
		if err != nil {
			return err
		}
		return secretTable.print(s, secret)
	})
}

func readSecret(cmd *cobra.Command, path string) (string, error) {
	input := cmd.InOrStdin()
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		input = file
	}
	if file, ok := input.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return promptSecret(file, cmd.ErrOrStderr())
	}
	data, err := io.ReadAll(io.LimitReader(input, maxSecretInput+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("reading the value: %w", err)
	case len(data) > maxSecretInput:
		return "", errors.New("the value is far too long for a secret")
	case !utf8.Valid(data):
		return "", errors.New("the value is not UTF-8; save it as UTF-8, or put binary data in base64")
	}
	value := strings.ReplaceAll(string(bytes.TrimPrefix(data, []byte("\uFEFF"))), "\r\n", "\n")
	return strings.TrimSuffix(value, "\n"), nil
}

// promptSecret takes the terminal raw, so that Ctrl-C comes as a key and the echo is always put back.
func promptSecret(keyboard *os.File, screen io.Writer) (string, error) {
	before, err := term.MakeRaw(int(keyboard.Fd()))
	if err != nil {
		return "", err
	}
	value, err := readHiddenLine(keyboard, screen)
	return value, errors.Join(err, term.Restore(int(keyboard.Fd()), before))
}

// readHiddenLine refuses what the line editor would cut short unseen.
func readHiddenLine(keyboard io.Reader, screen io.Writer) (string, error) {
	// The buffer takes in the rest of a paste, which would otherwise go to the shell.
	keys, taken := bufio.NewReader(keyboard), new(bytes.Buffer)
	value, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{io.TeeReader(keys, taken), screen}, "").ReadPassword("Value (one line, not shown): ")
	waiting, _ := keys.Peek(keys.Buffered())
	switch typed := bytes.TrimSpace(append(taken.Bytes(), waiting...)); {
	case errors.Is(err, io.EOF):
		return "", errors.New("no value was given")
	case len(typed) > maxTyped || bytes.ContainsAny(typed, "\r\n"):
		return "", fmt.Errorf("the prompt takes one line of up to %d bytes; give this value with --from-file or on standard input", maxTyped)
	}
	return value, err
}

func listSecrets(ctx context.Context, s *session, _ []string) error {
	secrets, err := s.Secrets(ctx)
	if err != nil {
		return err
	}
	return secretTable.print(s, secrets...)
}

func deleteSecret(ctx context.Context, s *session, args []string) error {
	secret, err := s.DeleteSecret(ctx, args[0])
	if err != nil {
		return err
	}
	return secretTable.print(s, secret)
}
