package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var tenantTable = table[*sandqv1.Tenant]{
	header: slices.Concat([]string{"NAME"}, quotaHeader, []string{"CREATED", "CEILING"}),
	row: func(t *sandqv1.Tenant) []string {
		c := t.Ceiling
		return slices.Concat([]string{t.Name}, quotaCells(t), []string{timeText(t.CreateTime), fmt.Sprintf(
			"wall-seconds=%g cpu-seconds=%g memory-mb=%d cpus=%d processes=%d disk-mb=%d output-mb=%d",
			c.GetWallSeconds(), c.GetCpuSeconds(), c.GetMemoryMb(), c.GetCpus(), c.GetProcesses(), c.GetDiskMb(), c.GetOutputMb())})
	},
}

var quotaHeader = []string{"WEIGHT", "RUNNING", "QUEUED", "STORED", "REQUESTS"}

func quotaCells(t *sandqv1.Tenant) []string {
	used, most := t.GetUsage(), t.GetQuota()
	return []string{
		fmt.Sprint(most.GetWeight()),
		fmt.Sprintf("%d/%d", used.GetRunningJobs(), most.GetRunningJobs()),
		fmt.Sprintf("%d/%d", used.GetQueuedJobs(), most.GetQueuedJobs()),
		byteSize(used.GetStoredBytes()).String() + "/" + byteSize(most.GetStoredBytes()).String(),
		fmt.Sprintf("%d/s", most.GetRequestsPerSecond()),
	}
}

func tenantsCommand() *cobra.Command {
	return group("tenants", "Manage tenants, as an admin of the operator's", createTenantCommand(), updateTenantCommand(),
		connected(&cobra.Command{Use: "list", Short: "List tenants, with what they use", Args: arguments(0)}, listTenants))
}

func tenantFlags(cmd *cobra.Command) (*sandqv1.Limits, *sandqv1.Quota) {
	cmd.Long = cmd.Short + ". The limits are the most that one of its jobs may ask for."
	ceiling, quota, flags := &sandqv1.Limits{}, &sandqv1.Quota{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	limitFlags(flags, ceiling)
	flags.Int32Var(&quota.Weight, "weight", 0, "its part of a busy fleet, against other tenants' weights")
	flags.Int32Var(&quota.RunningJobs, "running-jobs", 0, "the most jobs that may run; further ones wait")
	flags.Int32Var(&quota.QueuedJobs, "queued-jobs", 0, "the most jobs that may wait; further ones are refused")
	flags.Int32Var(&quota.RequestsPerSecond, "requests-per-second", 0, "the most calls that each gateway takes in a second")
	flags.Var((*byteSize)(&quota.StoredBytes), "stored-bytes", "the most that may be stored, such as 500GiB")
	cmd.Flags().AddFlagSet(flags)
	// To the API a zero means "as it is" or "the default", which is not what someone who types one expects.
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		flags.VisitAll(func(f *pflag.Flag) {
			if f.Changed && f.Value.String() == f.DefValue {
				err = fmt.Errorf("--%s is 0; give a number above 0, or leave it out", f.Name)
			}
		})
		return err
	}
	return ceiling, quota
}

func createTenantCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create NAME", Short: "Create a tenant, and print its admin's key this once", Args: arguments(1)}
	ceiling, quota := tenantFlags(cmd)
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		reply, err := s.API().CreateTenant(ctx, &sandqv1.CreateTenantRequest{Name: args[0], Ceiling: ceiling, Quota: quota})
		if err != nil {
			return err
		}
		return s.printSecret(reply, reply.AdminKey)
	})
}

func updateTenantCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "update NAME", Short: "Change a tenant's weight or ceilings, leaving the rest as they are", Args: arguments(1)}
	ceiling, quota := tenantFlags(cmd)
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		if proto.Size(ceiling)+proto.Size(quota) == 0 {
			return errors.New("give something to change; see `sandq tenants update --help`")
		}
		tenant, err := s.API().UpdateTenant(ctx, &sandqv1.UpdateTenantRequest{Name: args[0], Ceiling: ceiling, Quota: quota})
		if err != nil {
			return err
		}
		return tenantTable.print(s, tenant)
	})
}

func listTenants(ctx context.Context, s *session, _ []string) error {
	reply, err := s.API().ListTenants(ctx, &sandqv1.ListTenantsRequest{})
	if err != nil {
		return err
	}
	return tenantTable.print(s, reply.Tenants...)
}
