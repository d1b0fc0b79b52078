package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var runtimeTable = table[*sandqv1.Runtime]{
	header: []string{"NAME", "LANGUAGE", "VERSION", "PACKAGES", "WORKERS", "DIGEST"},
	row: func(r *sandqv1.Runtime) []string {
		return []string{r.Name, r.Language, r.Version, fmt.Sprint(len(r.Packages)), fmt.Sprint(r.Workers), r.Digest}
	},
}

var packageTable = table[*sandqv1.Package]{
	header: []string{"PACKAGE", "VERSION"},
	row:    func(p *sandqv1.Package) []string { return []string{p.Name, p.Version} },
}

func runtimesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "runtimes [NAME]", Short: "List the environments that jobs can run in, or one's packages", Args: cobra.MaximumNArgs(1)}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		reply, err := s.API().ListRuntimes(ctx, &sandqv1.ListRuntimesRequest{})
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return runtimeTable.print(s, reply.Runtimes...)
		}
		versions, err := versionsOf(args[0], reply.Runtimes)
		if err != nil {
			return err
		}
		for i, version := range versions {
			if i > 0 && !s.json {
				fmt.Fprintln(s.stdout)
			}
			if err := printRuntime(s, version); err != nil {
				return err
			}
		}
		return nil
	})
}

func versionsOf(given string, all []*sandqv1.Runtime) (versions []*sandqv1.Runtime, err error) {
	name := strings.ToLower(given)
	if l, builtIn := language.Named(name); builtIn {
		name = l.Name
	}
	var names []string
	for _, runtime := range all {
		if names = append(names, runtime.Name); runtime.Name == name {
			versions = append(versions, runtime)
		}
	}
	if len(versions) == 0 {
		return nil, fmt.Errorf("no worker has offered a runtime %q, only [%s]", given, strings.Join(slices.Compact(names), ", "))
	}
	return versions, nil
}

func printRuntime(s *session, runtime *sandqv1.Runtime) error {
	if err := runtimeTable.print(s, runtime); err != nil || s.json || len(runtime.Packages) == 0 {
		return err
	}
	fmt.Fprintln(s.stdout)
	return packageTable.print(s, runtime.Packages...)
}
