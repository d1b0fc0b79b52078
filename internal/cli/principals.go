package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var principalTable = table[*sandqv1.Principal]{
	header: []string{"NAME", "ROLES", "CREATED"},
	row: func(p *sandqv1.Principal) []string {
		return []string{p.Name, rolesText(p.Roles), timeText(p.CreateTime)}
	},
}

var callerTable = table[*sandqv1.Caller]{
	header: append([]string{"TENANT", "PRINCIPAL", "ROLES"}, quotaHeader...),
	row: func(c *sandqv1.Caller) []string {
		return append([]string{c.Tenant.GetName(), c.Principal.GetName(), rolesText(c.Principal.GetRoles())}, quotaCells(c.Tenant)...)
	},
}

func rolesText(roles []sandqv1.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = strings.ToLower(role.String())
	}
	return strings.Join(names, ",")
}

func whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show whom the API key belongs to, and what that tenant uses", Args: arguments(0)}
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		caller, err := s.API().GetCaller(ctx, &sandqv1.GetCallerRequest{})
		if err != nil {
			return err
		}
		return callerTable.print(s, caller)
	})
}

func principalsCommand() *cobra.Command {
	return group("principals", "Manage the people and programs that call sandq",
		rolesCommand("create", "Create a principal",
			func(ctx context.Context, s *session, name string, roles []sandqv1.Role) (*sandqv1.Principal, error) {
				return s.API().CreatePrincipal(ctx, &sandqv1.CreatePrincipalRequest{Name: name, Roles: roles})
			}),
		rolesCommand("update", "Replace a principal's roles",
			func(ctx context.Context, s *session, name string, roles []sandqv1.Role) (*sandqv1.Principal, error) {
				return s.API().UpdatePrincipal(ctx, &sandqv1.UpdatePrincipalRequest{Name: name, Roles: roles})
			}),
		connected(&cobra.Command{Use: "list", Short: "List principals", Args: arguments(0)}, listPrincipals))
}

func rolesCommand(verb, short string, call func(context.Context, *session, string, []sandqv1.Role) (*sandqv1.Principal, error),
) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME --role ROLE[,ROLE...]", Short: short, Args: arguments(1)}
	var roles []sandqv1.Role
	enumsFlag(cmd, &roles, sandqv1.Role_value, "role", "any of submitter, approver, auditor and admin")
	cobra.CheckErr(cmd.MarkFlagRequired("role"))
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		principal, err := call(ctx, s, args[0], roles)
		if err != nil {
			return err
		}
		return principalTable.print(s, principal)
	})
}

func listPrincipals(ctx context.Context, s *session, _ []string) error {
	reply, err := s.API().ListPrincipals(ctx, &sandqv1.ListPrincipalsRequest{})
	if err != nil {
		return err
	}
	return principalTable.print(s, reply.Principals...)
}
