package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sandq-dev/sandq/audit/signing"
)

const maxKeyFileBytes = 64 << 10

// trustFlag adds --key, and returns what reads it. There is no default: a key that came with the
// thing it is to verify would prove nothing.
func trustFlag(cmd *cobra.Command) func() (signing.Trust, error) {
	given := cmd.Flags().String("key", "", "the public `KEY` that \"sandq audit public-key\" prints, or a file that holds it")
	return func() (signing.Trust, error) {
		if strings.TrimSpace(*given) == "" {
			return signing.Trust{}, errors.New("give --key: the public key, as you got it from the operator or from `sandq audit public-key`")
		}
		trust, notKey := signing.NewTrust(strings.Fields(*given)...)
		if notKey == nil {
			return trust, nil
		}
		file, err := os.Open(*given)
		if errors.Is(err, fs.ErrPermission) {
			return trust, fmt.Errorf("--key: %w", err)
		} else if err != nil {
			return trust, fmt.Errorf("--key: there is no such file, and %w", notKey)
		}
		defer file.Close()
		// PowerShell saves a command's output as UTF-16.
		text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxKeyFileBytes), unicode.BOMOverride(transform.Nop)))
		if err == nil {
			trust, err = signing.NewTrust(strings.Fields(string(text))...)
		}
		if err == nil && len(trust.Keys()) == 0 {
			err = errors.New("it is empty")
		}
		if err != nil {
			return trust, fmt.Errorf("--key: reading %s: %w", *given, err)
		}
		return trust, nil
	}
}
