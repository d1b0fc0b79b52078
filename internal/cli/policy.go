package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

func policyCommand() *cobra.Command {
	return group("policy", "Read, set and try the tenant's policy", getPolicyCommand(), setPolicyCommand(), testPolicyCommand())
}

func getPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get", Short: "Print the policy's file, as it was set", Args: arguments(0),
		Example: "  sandq policy get > policy.yaml\n  sandq policy get --at 3 | sandq policy set -",
	}
	request := &sandqv1.GetPolicyRequest{}
	cmd.Flags().Int32Var(&request.Version, "at", 0, "print this `VERSION` instead of the one in force")
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		policy, err := s.API().GetPolicy(ctx, request)
		switch {
		case err != nil:
			return err
		case s.json:
			return s.printJSON(policy)
		case policy.Version == 0:
			s.note("no policy has been set: any code may run, and no job has a network")
			return nil
		}
		s.note("version %d, set by %s at %s", policy.Version, policy.Author, timeText(policy.CreateTime))
		file := policy.Yaml
		if isTerminal(s.stdout) {
			file = render.Visible(strings.ReplaceAll(file, "\r\n", "\n"))
		}
		_, err = fmt.Fprint(s.stdout, file)
		return err
	})
}

func setPolicyCommand() *cobra.Command {
	return connected(&cobra.Command{
		Use: "set FILE|-", Short: "Put a policy in force", Args: arguments(1),
		Long: "Put a policy in force, for every job that is submitted from now on. A file with a mistake is\n" +
			"refused, and changes nothing. `sandq policy test --policy FILE` tries one first.",
	}, func(ctx context.Context, s *session, args []string) error {
		file, err := readPolicy(s, args[0])
		if err != nil {
			return err
		}
		// That is what a command before it in a pipe leaves when it fails.
		if strings.TrimSpace(file) == "" {
			return errors.New("the policy is empty, which would lift every rule; if you mean that, set one that says `rules: []`")
		}
		policy, err := s.SetPolicy(ctx, file)
		if err != nil {
			return err
		}
		if s.json {
			return s.printJSON(policy)
		}
		_, err = fmt.Fprintf(s.stdout, "version %d is in force\n", policy.Version)
		return err
	})
}

func readPolicy(s *session, path string) (string, error) {
	file, err := readSource(s, path)
	if err == nil && notUTF8(file) {
		err = fmt.Errorf("%s is not UTF-8; save it as UTF-8", path)
	}
	return file, err
}

// What `sandq policy test` says of each action, and exits with.
var trials = map[sandqv1.Action]struct {
	words  string
	status error
}{
	sandqv1.Action_ACTION_UNSPECIFIED: {"it would run", nil},
	sandqv1.Action_FLAG:               {"it would run, and be flagged", nil},
	sandqv1.Action_APPROVE:            {"it would wait for approval", ExitStatus(2)},
	sandqv1.Action_DENY:               {"it would be rejected", ExitStatus(1)},
}

func testPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "test [flags] FILE|-c CODE|- [ARG...]", Short: "Tell what the policy would do with a program, and run nothing",
		Long: "Tell what the policy would do with a program, which is given as to `sandq run`. Nothing is run.\n" +
			"The status is 0 if it would run, 1 if it would be rejected, 2 if it would wait for approval,\n" +
			"and 125 if it could not be checked.",
		Example: "  sandq policy test -c 'import subprocess'\n  sandq policy test --policy draft.yaml --file helper.py main.py",
	}
	options := newJobOptions(cmd)
	options.noStdin = true // No rule looks at it.
	draft := cmd.Flags().String("policy", "", "try the policy in this `FILE` instead of the one in force")
	cmd.Flags().SetInterspersed(false)
	return withProgramStatus(connected(cmd, func(ctx context.Context, s *session, args []string) (err error) {
		request := &sandqv1.CheckJobRequest{}
		if cmd.Flags().Changed("policy") {
			request.PolicyYaml = new(string)
			if *request.PolicyYaml, err = readPolicy(s, *draft); err != nil {
				return err
			}
		}
		if request.Job, err = options.build(ctx, s, args); err != nil {
			return err
		}
		verdict, err := s.API().CheckJob(ctx, request)
		if err != nil {
			return err
		}
		if s.json {
			err = s.printJSON(verdict)
		} else {
			var text strings.Builder
			for _, finding := range verdict.Findings {
				text.WriteString(render.VisibleLine(findingText(finding)) + "\n")
			}
			_, err = fmt.Fprintln(s.stdout, text.String()+trials[verdict.Action].words)
		}
		return cmp.Or(err, trials[verdict.Action].status)
	}))
}

func findingText(finding *sandqv1.Finding) string {
	return finding.GetAction().String() + ": " + finding.Text()
}
