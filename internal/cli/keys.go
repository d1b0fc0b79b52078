package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var keyTable = table[*sandqv1.Key]{
	header: []string{"ID", "PRINCIPAL", "CREATED", "EXPIRES", "REVOKED"},
	row: func(k *sandqv1.Key) []string {
		return []string{k.Id, k.Principal, timeText(k.CreateTime), timeText(k.ExpireTime), timeText(k.RevokeTime)}
	},
}

func keysCommand() *cobra.Command {
	return group("keys", "Manage API keys", createKeyCommand(), listKeysCommand(),
		connected(&cobra.Command{Use: "revoke ID", Short: "Revoke a key", Args: arguments(1)}, revokeKey))
}

func createKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create PRINCIPAL", Short: "Make a key, and print it this once", Args: arguments(1)}
	request := &sandqv1.CreateKeyRequest{}
	cmd.Flags().Var(moment{&request.ExpireTime, +1}, "expires", "when it stops working: 12h, 90d, a date in UTC or a time")
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		request.Principal = args[0]
		key, err := s.API().CreateKey(ctx, request)
		if err != nil {
			return err
		}
		return s.printSecret(key, key)
	})
}

// printSecret keeps standard output for the secret alone, so that $(...) captures it.
func (s *session) printSecret(reply proto.Message, key *sandqv1.Key) error {
	if s.json {
		return s.printJSON(reply)
	}
	s.note("made key %s for %s; it cannot be shown again", key.GetId(), key.GetPrincipal())
	_, err := fmt.Fprintln(s.stdout, key.GetSecret())
	return err
}

func listKeysCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List keys, without their secrets", Args: arguments(0)}
	request := &sandqv1.ListKeysRequest{}
	cmd.Flags().StringVar(&request.Principal, "principal", "", "only this principal's")
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		reply, err := s.API().ListKeys(ctx, request)
		if err != nil {
			return err
		}
		return keyTable.print(s, reply.Keys...)
	})
}

func revokeKey(ctx context.Context, s *session, args []string) error {
	key, err := s.API().RevokeKey(ctx, &sandqv1.RevokeKeyRequest{Id: args[0]})
	if err != nil {
		return err
	}
	return keyTable.print(s, key)
}
