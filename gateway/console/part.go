package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A part is one text or file that a job was given or that it made.
type part struct {
	// Key names it within its execution, and Path is its page.
	Key, Path   string
	Title, Note string
	// Size is -1 if it is not known.
	Size int64
	// FileID is set in place of data for a file that is too large for a reply.
	FileID string

	data, language string
	findings       []*sandqv1.Finding
	file, made     bool
}

type parts []*part

// add leaves out a text that is empty.
func (ps *parts) add(p part) {
	if p.FileID == "" {
		p.Size = int64(len(p.data))
	}
	if named, known := language.OfFile(p.Title); known && p.file {
		p.language = named.Name
	}
	if p.Size != 0 || p.file {
		*ps = append(*ps, &p)
	}
}

func (ps parts) of(e *sandqv1.Execution, made bool) parts {
	for _, p := range ps {
		p.Path, p.made = executionPath(e.GetId())+"/parts/"+p.Key, made
	}
	return ps
}

// givenParts are the texts and files of a job. settings has all the rest of it.
func givenParts(e *sandqv1.Execution, job *sandqv1.Job) (ps parts) {
	in := func(source string) []*sandqv1.Finding {
		return slices.DeleteFunc(slices.Clone(e.GetFindings()), func(f *sandqv1.Finding) bool { return f.GetFile() != source })
	}
	own, _ := language.Named(e.GetLanguage())
	source, checker := cmp.Or(job.CodeFile(e.GetFindings()), own.Source, "Code"), job.GetGrading().GetChecker()
	judge, _ := language.Named(cmp.Or(checker.GetLanguage(), checker.GetRuntime()))
	ps.add(part{Key: "code", Title: source, data: job.GetCode(), language: own.Name, findings: in(source)})
	ps.add(part{Key: "tests", Title: "Test code", data: job.GetTestCode(), language: own.Name, findings: in("test_code")})
	ps.add(part{Key: "checker", Title: "Checker", data: checker.GetCode(), language: judge.Name, findings: in("checker")})
	ps.add(part{Key: "stdin", Title: "Standard input", data: job.GetStdin() + string(job.GetStdinBytes())})
	for i, f := range job.GetFiles() {
		p := part{Key: fmt.Sprint("file", i), Title: f.GetPath(), Note: "input file", data: f.GetText() + string(f.GetData()), file: true, findings: in(f.GetPath())}
		if f.GetExecutable() {
			p.Note = "executable input file"
		}
		if p.data == "" && f.GetFileId() != "" {
			p.FileID, p.Size = f.GetFileId(), -1
		}
		ps.add(p)
	}
	ps.add(part{Key: "cases", Title: "Test cases", Note: "one a line", data: jsonLines(job.GetGrading().GetCases())})
	return ps.of(e, false)
}

// madeParts are the texts, pictures and files of a result.
func madeParts(e *sandqv1.Execution) (ps parts) {
	r := e.GetResult()
	dropped := func(n int64) string {
		if n == 0 {
			return ""
		}
		return size(n) + " dropped from its middle"
	}
	ps.add(part{Key: "compiler", Title: "Compiler", data: r.GetCompile().GetOutput()})
	ps.add(part{Key: "stdout", Title: "Standard output", Note: dropped(r.GetStdoutDroppedBytes()), data: cmp.Or(string(r.GetStdoutBytes()), r.GetStdout())})
	ps.add(part{Key: "stderr", Title: "Standard error", Note: dropped(r.GetStderrDroppedBytes()), data: cmp.Or(string(r.GetStderrBytes()), r.GetStderr())})
	ps.add(part{Key: "value", Title: "Value", data: r.GetValue()})
	ps.add(part{Key: "exception", Title: "Exception", data: cmp.Or(r.GetError().GetTraceback(), r.GetError().GetMessage())})
	for i, d := range r.GetDisplays() {
		key, title := fmt.Sprint("display", i), fmt.Sprint("Display ", i+1)
		if data := cmp.Or(string(d.GetPng()), d.GetText()); data != r.GetValue() {
			ps.add(part{Key: key, Title: title, data: data})
		}
		ps.add(part{Key: key + "html", Title: title, Note: "its HTML, as text", data: d.GetHtml()})
	}
	for i, f := range r.GetFiles() {
		p := part{Key: fmt.Sprint("output", i), Title: f.GetPath(), Note: "output file", data: string(f.GetData()), file: true}
		if p.data == "" && f.GetSize() > 0 {
			p.FileID, p.Size = f.GetFileId(), f.GetSize()
		}
		ps.add(p)
	}
	ps.add(part{Key: "results", Title: "Case results", Note: "one a line", data: jsonLines(r.GetCases())})
	return ps.of(e, true)
}

func jsonLines[M proto.Message](messages []M) string {
	var lines bytes.Buffer
	for _, m := range messages {
		// Format does not fail, and says so in its result if a message is malformed.
		text := protojson.MarshalOptions{UseProtoNames: true}.Format(m)
		if json.Compact(&lines, []byte(text)) != nil {
			lines.WriteString(text)
		}
		lines.WriteByte('\n')
	}
	return lines.String()
}

func (v *visit) namedPart() (*part, error) {
	e, job, err := v.read(v.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	for _, p := range append(givenParts(e, job), madeParts(e)...) {
		if p.Key == v.r.PathValue("part") {
			return p, nil
		}
	}
	return nil, errNoPage
}

func (v *visit) part() error {
	p, err := v.namedPart()
	if err != nil {
		return err
	}
	from, _ := strconv.Atoi(v.r.FormValue("from")) // What is no number is the start.
	if line, err := strconv.Atoi(v.r.FormValue("line")); err == nil {
		const linesBefore = 5
		from = max(lineOffset(p.data, line-linesBefore), lineOffset(p.data, line)-excerptBytes/4)
	} else if v.r.Form.Has("end") {
		from = endOffset(p.data)
	}
	return v.show("part", struct {
		ID      string
		Excerpt *excerpt
	}{v.r.PathValue("id"), newRoom().excerpt(p, min(max(from, 0), len(p.data)))})
}

func (v *visit) downloadPart() error {
	p, err := v.namedPart()
	if err != nil {
		return err
	}
	name := p.Key + ".txt"
	if p.file || p.Key == "code" {
		name = path.Base(p.Title)
	} else if strings.HasPrefix(p.data, "\x89PNG") {
		name = p.Key + ".png"
	}
	if p.FileID != "" {
		return attachStream(v, name, v.api.DownloadFile, &sandqv1.DownloadFileRequest{Id: p.FileID})
	}
	return v.attach(name, func(w io.Writer) error {
		_, err := io.WriteString(w, p.data)
		return err
	})
}
