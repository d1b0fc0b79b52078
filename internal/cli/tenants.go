package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var tenantTable = table[*sandqv1.Tenant]{
	header: []string{"NAME", "CREATED", "CEILING"},
	row: func(t *sandqv1.Tenant) []string {
		c := t.Ceiling
		return []string{t.Name, timeText(t.CreateTime), fmt.Sprintf(
			"wall-seconds=%g cpu-seconds=%g memory-mb=%d cpus=%d processes=%d disk-mb=%d output-mb=%d",
			c.GetWallSeconds(), c.GetCpuSeconds(), c.GetMemoryMb(), c.GetCpus(), c.GetProcesses(), c.GetDiskMb(), c.GetOutputMb())}
	},
}

func tenantsCommand() *cobra.Command {
	return group("tenants", "Manage tenants, as an admin of the operator's", createTenantCommand(),
		connected(&cobra.Command{Use: "list", Short: "List tenants", Args: arguments(0)}, listTenants))
}

func createTenantCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create a tenant, and print its admin's key this once", Args: arguments(1),
		Long: "Create a tenant, and print its admin's key this once. The limits are the most that one of its jobs may ask for.",
	}
	ceiling := &sandqv1.Limits{}
	limitFlags(cmd.Flags(), ceiling)
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		reply, err := s.API().CreateTenant(ctx, &sandqv1.CreateTenantRequest{Name: args[0], Ceiling: ceiling})
		if err != nil {
			return err
		}
		return s.printSecret(reply, reply.AdminKey)
	})
}

func listTenants(ctx context.Context, s *session, _ []string) error {
	reply, err := s.API().ListTenants(ctx, &sandqv1.ListTenantsRequest{})
	if err != nil {
		return err
	}
	return tenantTable.print(s, reply.Tenants...)
}
