package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

// valueNames are in the order in which a step's values are shown.
var valueNames = [][2]string{
	{"address", "From address"}, {"end_user", "For end user"}, {"labels", "Labels"}, {"worker_labels", "Worker labels"},
	{"args", "Arguments"}, {"env", "Environment"}, {"output_globs", "Files to return"}, {"folders", "Folders"}, {"trees", "Saved as"},
	{"hosts", "Hosts"}, {"secrets", "Secrets"}, {"destination", "To"}, {"resolved", "At address"},
	{"findings", "Findings"}, {"message", "Message"}, {"reason", "Reason"}, {"code", "Code"}, {"stdin", "Input"}, {"input_files", "Input file"},
	{"compile_flags", "Compiler flags"}, {"test_code", "Test code"}, {"cases", "Test cases"}, {"checker_code", "Checker's code"},
	{"compiler_output", "Compiler said"}, {"case_results", "Case results"},
	{"stdout", "Output"}, {"stderr", "Error output"}, {"shown", "Showed"}, {"output_files", "Output file"},
}

// An image may have been cut short. Inside a JSON string its quotes would be escaped.
var shownImage = regexp.MustCompile(`"png":"[^"]*"?`)

func auditShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Tell one execution's whole story, with its code, inputs and outputs", Args: arguments(1)}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		story := &sandqv1.AuditStory{}
		for step, err := range s.AuditStory(ctx, args[0]) {
			if err != nil {
				return err
			}
			story.Steps = append(story.Steps, step)
		}
		p := &storyPrinter{w: bufio.NewWriter(s.stdout)}
		var err error
		if s.json {
			err = s.printJSON(story)
		} else {
			err = p.story(args[0], story.Steps)
		}
		for _, step := range story.Steps {
			if err == nil && slices.ContainsFunc(step.Values, (*sandqv1.AuditValue).GetAltered) {
				err = errors.New("some stored content is not what was recorded; run `sandq audit check`, and tell whoever runs this service")
			}
		}
		return err
	})
}

// A storyPrinter makes all that it is given inert, and puts a margin before each line of stored
// text, so that none can pass for a part of the story.
type storyPrinter struct{ w *bufio.Writer }

func (p *storyPrinter) line(format string, args ...any) {
	fmt.Fprintln(p.w, render.VisibleLine(fmt.Sprintf(format, args...)))
}

func (p *storyPrinter) fact(name, value string) {
	if value != "" {
		p.line("  %-16s %s", name, value)
	}
}

func (p *storyPrinter) story(id string, steps []*sandqv1.AuditStep) error {
	p.line("Execution %s", id)
	if len(steps) > 0 {
		p.line("It %s.", standing(steps[0].Entry))
	}
	for _, step := range steps {
		a := accountOf(step.Entry)
		p.line("")
		p.line("%s, entry %d", step.Entry.GetTime().AsTime().Format("2006-01-02 15:04:05.000 UTC"), step.Entry.GetIndex())
		p.line("%s", a.sentence)
		for fact := range slices.Chunk(a.facts, 2) {
			p.fact(fact[0], fact[1])
		}
		values := slices.Clone(step.Values)
		for _, names := range valueNames {
			if i := slices.IndexFunc(values, func(v *sandqv1.AuditValue) bool { return v.Name == names[0] }); i >= 0 {
				p.value(names[1], values[i])
				values = slices.Delete(values, i, i+1)
			}
		}
		for _, value := range values {
			p.value(value.Name, value)
		}
	}
	return p.w.Flush()
}

// standing goes by an execution's first entry. The words for a program's end would mislead about a session's.
func standing(first *sandqv1.AuditEntry) string {
	var accepted audit.Accepted
	switch {
	case json.Unmarshal([]byte(first.GetBody()), &accepted) != nil || accepted.IdleSeconds == 0:
		return cmp.Or(outcomeWords[first.GetState()], "has ended")
	case first.GetState() == sandqv1.State_STATE_UNSPECIFIED:
		return "is a session, which has not ended"
	}
	return "is a session, which has ended"
}

func (p *storyPrinter) value(name string, v *sandqv1.AuditValue) {
	if v.Altered {
		p.fact(name, "WARNING: what follows is not what was recorded. It has been altered.")
	}
	switch {
	case v.Gone:
		p.fact(name, "(no longer stored)")
	case len(v.Files) > 0:
		for _, file := range v.Files {
			p.content(name, strconv.Quote(file.Path)+", ", file.Content)
		}
	case v.Name == "findings":
		for _, finding := range findingsOf(v.Items) {
			p.fact(name, findingText(finding))
			name = ""
		}
	case v.Name == "labels":
		for pair := range slices.Chunk(v.Items, 2) {
			p.fact(name, strings.Join(pair, "="))
			name = ""
		}
	case v.Content == nil:
		for _, item := range v.Items {
			p.fact(name, strconv.Quote(item))
			name = ""
		}
	case slices.Contains([]string{"code", "stdin", "stdout", "stderr", "test_code", "checker_code", "compiler_output"}, v.Name):
		p.content(name, "", v.Content)
	case v.Name == "cases" || v.Name == "case_results":
		p.fact(name, "one a line")
		p.text(v.Content)
	case v.Name == "shown":
		p.fact(name, "one a line")
		p.text(&sandqv1.AuditContent{Text: shownImage.ReplaceAllString(v.Content.Text, `"png":(an image)`), Truncated: v.Content.Truncated})
	default:
		p.fact(name, v.Content.Text+string(v.Content.Data))
	}
}

func (p *storyPrinter) content(name, path string, c *sandqv1.AuditContent) {
	p.fact(name, fmt.Sprintf("%s%s, SHA-256 %s", path, several(c.GetSize(), "byte", "bytes"), c.GetSha256()))
	if len(c.GetData()) > 0 && path != "" {
		p.line("    (not text; --json gives the bytes)")
		return
	}
	p.text(c)
}

func (p *storyPrinter) text(c *sandqv1.AuditContent) {
	for line := range strings.Lines(c.GetText() + string(c.GetData())) {
		fmt.Fprintln(p.w, "    |", render.Visible(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
	}
	if c.GetTruncated() {
		p.line("    (the rest is not shown; `sandq audit export --execution ID --out FILE` has all of it)")
	}
}
