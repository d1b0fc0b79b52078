package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

// A review shows a job to whoever decides on it. It leaves out no text, since code can be anywhere,
// and puts a margin before each of the job's lines, so that none can pass for sandq's own.
type review struct {
	*bufio.Writer
	findings []*sandqv1.Finding
}

func printForReview(w io.Writer, e *sandqv1.Execution, job *sandqv1.Job) error {
	r := review{bufio.NewWriter(w), e.Findings}
	fmt.Fprint(r, headDetails(e))
	r.settings(job)
	r.text("code", job.CodeFile(e.Findings), job.Code)
	r.text("test code", "test_code", job.TestCode)
	r.text("checker", "checker", job.GetGrading().GetChecker().GetCode())
	r.text("stdin", "", job.Stdin+string(job.StdinBytes))
	for _, file := range job.Files {
		title := "file " + strconv.Quote(file.Path)
		if file.Executable {
			title += ", executable"
		}
		switch content := file.Text + string(file.Data); {
		case file.FileId != "":
			fmt.Fprintf(r, "\n%s: too large to show; `sandq files download %s FILE` gets it\n", render.VisibleLine(title), file.FileId)
		case bytes.IndexByte(file.Data, 0) >= 0 && !isProgram(file):
			fmt.Fprintf(r, "\n%s: %d bytes that are not text; --json gives them\n", render.VisibleLine(title), len(file.Data))
		case content == "":
			fmt.Fprintf(r, "\n%s: empty\n", render.VisibleLine(title))
		default:
			r.text(title, file.Path, content)
		}
	}
	return r.Flush()
}

// isProgram tells source from data, in a file that has bytes which are not text.
func isProgram(file *sandqv1.InputFile) bool {
	_, named := language.OfFile(file.Path)
	return named || bytes.HasPrefix(file.Data, []byte("#!"))
}

// settings shows every field that is set, but for those shown elsewhere. So it needs no word of a new one.
func (r review) settings(job *sandqv1.Job) {
	rest := proto.CloneOf(job)
	rest.Language, rest.Labels, rest.EndUser, rest.SessionId, rest.RequireApproval = "", nil, "", "", false
	rest.Code, rest.TestCode, rest.Stdin, rest.StdinBytes, rest.Files = "", "", "", nil, nil
	if checker := rest.GetGrading().GetChecker(); checker != nil {
		checker.Code = ""
	}
	// Neither can fail on a message that came over the wire.
	encoded, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(rest)
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(encoded, &fields)
	fmt.Fprintln(r, "\nsettings:")
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var value bytes.Buffer
		_ = json.Compact(&value, fields[name])
		fmt.Fprintf(r, "  %-14s %s\n", name, render.VisibleLine(value.String()))
	}
}

// text numbers the lines of content, and follows each with its findings, which know it as file.
func (r review) text(title, file, content string) {
	if content == "" {
		return
	}
	fmt.Fprintf(r, "\n%s:\n", render.VisibleLine(title))
	var number int32
	for line := range strings.Lines(content) {
		number++
		// A carriage return on its own ends a line for Python, so that one is spelt out.
		if text, whole := strings.CutSuffix(line, "\n"); whole {
			line = strings.TrimSuffix(text, "\r")
		}
		fmt.Fprintf(r, "%5d | %s\n", number, render.Visible(line))
		for _, f := range r.findings {
			if f.File == file && f.Line == number {
				fmt.Fprintf(r, "      ^ %s\n", render.VisibleLine(fmt.Sprintf("%s by rule %q: %s", f.Action, f.Rule, f.Reason)))
			}
		}
	}
}
