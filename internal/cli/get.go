package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

func getCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "get ID", Short: "Show an execution and its output", Args: arguments(1)}
	wait := cmd.Flags().Bool("wait", false, "wait for its end")
	saveDir := saveFlag(cmd)
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		get := s.Get
		if *wait {
			get = s.Wait
		}
		execution, err := get(ctx, args[0])
		if err != nil {
			return err
		}
		if s.json {
			err = s.printJSON(execution)
		} else {
			_, err = fmt.Fprint(s.stdout, details(execution))
		}
		if *saveDir == "" {
			return err
		}
		if execution.Result == nil {
			return errors.New("--save: the job has not ended; add --wait")
		}
		return errors.Join(err, s.deliverFiles(ctx, execution, *saveDir), s.deliverFigures(ctx, execution, *saveDir))
	})
}

// A fieldList is text with a name and a value on each line.
type fieldList struct{ strings.Builder }

func (l *fieldList) add(name, value string) {
	if value != "" {
		fmt.Fprintf(l, "%-10s %s\n", name, render.VisibleLine(value))
	}
}

// headDetails shows what is known of an execution before it runs.
func headDetails(e *sandqv1.Execution) string {
	var text fieldList
	field := text.add
	field("id", e.Id)
	field("state", e.State.String())
	field("language", e.Language)
	field("runtime", strings.TrimSpace(e.Runtime+" "+e.RuntimeDigest))
	field("principal", e.Principal)
	field("end user", e.EndUser)
	field("labels", (*pairs)(&e.Labels).String())
	field("created", timeText(e.CreateTime))
	if e.BatchId != "" {
		field("batch", fmt.Sprintf("%s, position %d", e.BatchId, e.BatchIndex))
	}
	field("session", e.SessionId)
	field("policy", policyText(e.PolicyVersion))
	for _, finding := range e.Findings {
		field("finding", findingText(finding))
	}
	field("approval", approvalText(e))
	return text.String()
}

func details(e *sandqv1.Execution) string {
	var text fieldList
	field := text.add
	text.WriteString(headDetails(e))
	if e.Worker != "" {
		field("worker", fmt.Sprintf("%s, attempt %d", e.Worker, e.Attempt))
	} else if e.Attempt > 0 {
		field("attempts", fmt.Sprint(e.Attempt))
	}
	if p := e.Progress; p != nil {
		field("time", fmt.Sprintf("%s wall, %s CPU so far", secondsText(p.WallSeconds), secondsText(p.CpuSeconds)))
		field("memory", fmt.Sprintf("%s now, %s at peak", byteSize(p.MemoryBytes), byteSize(p.PeakMemoryBytes)))
		field("disk", byteSize(p.DiskBytes).String())
		field("not saved", p.SaveError)
	}
	for _, checkpoint := range e.Checkpoints {
		field("checkpoint", snapshotText(checkpoint))
	}
	r := e.Result
	if r == nil {
		return text.String()
	}
	field("message", r.Message)
	if r.ExitCode >= 0 {
		field("exit code", strconv.Itoa(int(r.ExitCode)))
		field("time", fmt.Sprintf("%s wall, %s CPU, %s queued",
			secondsText(r.WallSeconds), secondsText(r.CpuSeconds), secondsText(r.QueueSeconds)))
		field("memory", fmt.Sprintf("%.1f MiB at peak", float64(r.PeakMemoryBytes)/(1<<20)))
	}
	if c := r.Compile; c.GetCached() {
		field("compiled", "before, and cached")
	} else if c != nil {
		field("compiled", fmt.Sprintf("in %s wall, %s CPU", secondsText(c.WallSeconds), secondsText(c.CpuSeconds)))
	}
	field("warm start", r.WarmProfile)
	for _, file := range r.Files {
		field("file", fmt.Sprintf("%s, %d bytes, id %s", file.Path, file.Size, file.FileId))
	}
	stream := func(name string, output []byte, dropped int64) {
		if dropped > 0 {
			name += fmt.Sprintf(" (%d bytes are missing from the middle)", dropped)
		}
		if len(output) > 0 {
			fmt.Fprintf(&text, "\n%s:\n%s\n", name, render.Visible(strings.TrimSuffix(string(output), "\n")))
		}
	}
	stdout, stderr := client.Output(r)
	stream("compiler", []byte(r.Compile.GetOutput()), 0)
	stream("stdout", stdout, r.StdoutDroppedBytes)
	stream("stderr", stderr, r.StderrDroppedBytes)
	shown, traceback := shownText(r)
	stream("shown", []byte(shown), 0)
	stream("exception", []byte(traceback), 0)
	if len(r.Cases) > 0 {
		text.WriteString("\n")
		_ = printVerdicts(&text, r.Cases, nil) // A Builder does not fail.
	}
	return text.String()
}
