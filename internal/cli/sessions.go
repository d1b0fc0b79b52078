package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

var sessionTable = table[*sandqv1.Session]{
	header: []string{"ID", "CREATED", "STATE", "RUNTIME", "MEMORY-MB", "WORKER", "PRINCIPAL", "LABELS"},
	row: func(s *sandqv1.Session) []string {
		return []string{
			s.Id, timeText(s.CreateTime), strings.ToLower(s.State.String()), s.Runtime, fmt.Sprint(s.Limits.GetMemoryMb()),
			s.Worker, s.Principal, (*pairs)(&s.Labels).String(),
		}
	},
}

func sessionsCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the sessions that have not ended, newest first", Args: arguments(0)}
	closing := &cobra.Command{Use: "close ID", Short: "End a session, and wait until its volumes are saved", Args: arguments(1)}
	return group("sessions", "Keep Python's variables and files from one run to the next",
		openSessionCommand(),
		connected(list, func(ctx context.Context, s *session, _ []string) error {
			return sessionTable.stream(s, s.Sessions(ctx), 0)
		}),
		connected(closing, closeSession))
}

func openSessionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "open", Short: "Open a session, and print its id", Args: arguments(0),
		Long: "Open a session, and print its id. --wall-seconds and --cpu-seconds are for its whole life, by default 24 hours.",
		Example: "  export SANDQ_SESSION=$(sandq sessions open --file data.csv)\n" +
			"  sandq run -c 'rows = open(\"data.csv\").readlines()'\n" +
			"  sandq run -c 'len(rows)'",
	}
	request, flags := &sandqv1.CreateSessionRequest{Limits: &sandqv1.Limits{}}, cmd.Flags()
	o := &jobOptions{job: &sandqv1.Job{}}
	flags.StringVarP(&request.Runtime, "runtime", "r", "", "use the Python environment with this `NAME`, from sandq runtimes")
	flags.Var((*secondsFlag)(&request.IdleSeconds), "idle-seconds", "end it after this long without a call (default 15m)")
	flags.VarP((*pairs)(&request.Env), "env", "e", "set an environment variable")
	flags.StringArrayVarP(&o.files, "file", "f", nil, "copy a file or folder into the session's folder: `[NAME=]PATH`")
	flags.Var(&o.fileIDs, "file-id", "put a stored file in the session's folder: `NAME=ID`")
	flags.StringArrayVarP(&o.volumes, "volume", "v", nil, "mount a volume at /volumes/NAME, read-only with :ro: `NAME[:ro]`")
	flags.StringArrayVar(&request.Hosts, "host", nil, "let it connect to this `HOST[:PORT]`, which the policy must allow")
	flags.StringArrayVar(&request.Secrets, "secret", nil, "give it the secret with this `NAME`, in the variable of that name")
	flags.Var((*pairs)(&request.Labels), "label", "add a label, to find it and its calls by")
	flags.Var((*pairs)(&request.WorkerLabels), "worker-label", "open it only on a worker with this label")
	flags.StringVar(&request.EndUser, "end-user", "", "record the `NAME` of whom it is opened for")
	flags.StringVar(&request.RequestId, "request-id", "", "make the command safe to repeat: the same `ID` gets the first session")
	limitFlags(flags, request.Limits)
	return connected(cmd, func(ctx context.Context, s *session, _ []string) (err error) {
		if err := o.addFolders(); err != nil {
			return err
		}
		request.Volumes = o.job.Volumes
		if request.Files, err = inputFiles(ctx, s, program{}, o.files, o.fileIDs); err != nil {
			return err
		}
		return s.openSession(ctx, request)
	})
}

func (s *session) openSession(ctx context.Context, request *sandqv1.CreateSessionRequest) error {
	opened, err := s.OpenSession(ctx, request)
	switch {
	case err != nil:
		return err
	case s.json:
		return s.printJSON(opened)
	case opened.State == sandqv1.SessionState_ENDED:
		return errors.New("the session has ended: " + opened.Message)
	case opened.State == sandqv1.SessionState_OPENING:
		s.note("the session waits for approval or for a worker, and calls will wait with it")
	}
	_, err = fmt.Fprintln(s.stdout, opened.Id)
	return err
}

func closeSession(ctx context.Context, s *session, args []string) error {
	closed, err := s.CloseSession(ctx, args[0])
	if err != nil {
		return err
	}
	if s.json {
		return s.printJSON(closed)
	}
	s.note("the session has ended: %s", render.VisibleLine(closed.Message))
	return nil
}
