package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/strictjson"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// jobOptions turns the command line of `sandq run` into a job.
type jobOptions struct {
	job     *sandqv1.Job
	code    *pflag.Flag
	files   []string
	fileIDs pairs
	noStdin bool
	schema  string
	compile *sandqv1.CompileOptions
	grading *gradingOptions

	checkpointed bool
	checkpoint   *sandqv1.CheckpointOptions
	volumes      []string
}

func newJobOptions(cmd *cobra.Command) *jobOptions {
	job := &sandqv1.Job{Limits: &sandqv1.Limits{}}
	o, flags := &jobOptions{job: job, checkpoint: &sandqv1.CheckpointOptions{}}, cmd.Flags()
	flags.StringVarP(&job.Code, "code", "c", "", "run this `CODE` instead of a file")
	flags.StringVarP(&job.Language, "language", "l", "",
		"one of "+strings.Join(language.Names(), ", ")+" (default: by FILE's extension, or python)")
	flags.StringVarP(&job.Runtime, "runtime", "r", "", "run in the environment with this `NAME`, from sandq runtimes")
	o.compile, o.grading = &sandqv1.CompileOptions{Limits: &sandqv1.Limits{}}, newGradingOptions(cmd)
	flags.StringArrayVar(&o.compile.Flags, "compile-flag", nil, "give the compiler this `FLAG`, as in --compile-flag=-O3")
	flags.Var((*secondsFlag)(&o.compile.Limits.WallSeconds), "compile-wall-seconds", "limit on the compiler's time (default 1m)")
	flags.Var((*megabytesFlag)(&o.compile.Limits.MemoryMb), "compile-memory-mb", "limit on the compiler's memory (default 1G)")
	flags.VarP((*pairs)(&job.Env), "env", "e", "set an environment variable")
	flags.StringArrayVarP(&o.files, "file", "f", nil, "copy a file or folder into the job's folder: `[NAME=]PATH`")
	flags.Var(&o.fileIDs, "file-id", "put a stored file in the job's folder: `NAME=ID`")
	flags.StringArrayVar(&job.Outputs, "outputs", nil, "return only the files that match this `GLOB`")
	flags.BoolVarP(&o.noStdin, "no-stdin", "n", false, "give the program no input, and leave standard input unread")
	flags.Var((*pairs)(&job.Labels), "label", "add a label, to find the execution by")
	flags.Var((*pairs)(&job.WorkerLabels), "worker-label", "run only on a worker with this label")
	flags.StringVar(&job.EndUser, "end-user", "", "record the `NAME` of whom this is run for")
	flags.StringVar(&job.RequestId, "request-id", "", "make the command safe to repeat: the same `ID` gets the first execution")
	flags.Int32Var(&job.MaxAttempts, "max-attempts", 0, "how many times it may be started, should workers die")
	flags.BoolVar(&job.ColdStart, "cold-start", false, "start a new interpreter instead of forking a warm one")
	flags.BoolVar(&o.checkpointed, "checkpoint", false, "give it a /checkpoint folder, as a job of over 5 minutes has anyway")
	flags.Var((*secondsFlag)(&o.checkpoint.IntervalSeconds), "checkpoint-every", "save /checkpoint this often (default 5m)")
	flags.Var((*secondsFlag)(&o.checkpoint.GraceSeconds), "checkpoint-grace", "on a drain, the time between SIGTERM and the save (default 10s)")
	flags.StringVar(&o.checkpoint.From, "checkpoint-from", "", "start /checkpoint as the execution or snapshot with this `ID` left it")
	flags.StringArrayVarP(&o.volumes, "volume", "v", nil, "mount a volume at /volumes/NAME, read-only with :ro: `NAME[:ro]`")
	flags.BoolVar(&job.RequireApproval, "require-approval", false, "hold it for an approver, whatever the policy says")
	flags.StringArrayVar(&job.Hosts, "host", nil, "let it connect to this `HOST[:PORT]`, which the policy must allow")
	flags.StringArrayVar(&job.Secrets, "secret", nil, "give it the secret with this `NAME`, in the variable of that name")
	flags.StringVar(&o.schema, "output-schema", "", "fail unless its output satisfies the JSON Schema in this `FILE`")
	flags.StringVar(&job.SessionId, "session", "", "run it in the session with this `ID`")
	limitFlags(flags, job.Limits)
	offer(cmd, "language", language.Names())
	o.code = flags.Lookup("code")
	return o
}

func (o *jobOptions) build(ctx context.Context, s *session, args []string) (_ *sandqv1.Job, err error) {
	job, source := o.job, ""
	if !o.code.Changed {
		if len(args) == 0 {
			return nil, errors.New("give a FILE to run, -c CODE, or - to read the program from standard input")
		}
		source, args = args[0], args[1:]
		if job.Code, err = readSource(s, source); err != nil {
			return nil, err
		}
	}
	if job.Language == "" && job.Runtime == "" {
		if job.Language, err = languageOf(source); err != nil {
			return nil, err
		}
	}
	if job.Args = args; slices.ContainsFunc(append([]string{job.Code}, args...), notUTF8) {
		return nil, errors.New("the program and its arguments must be UTF-8 text")
	}
	if len(o.compile.Flags) > 0 || proto.Size(o.compile.Limits) > 0 {
		job.Compile = o.compile
	}
	if err := cmp.Or(o.addFolders(), o.addSchema(s), o.grading.addTo(s, job)); err != nil {
		return nil, err
	}
	if job.Files, err = inputFiles(ctx, s, programOf(job.Language, source), o.files, o.fileIDs); err != nil {
		return nil, err
	}
	job.Files = withModuleKind(job.Files, source)
	if source != "-" && !o.noStdin && job.Grading == nil && !isTerminal(s.stdin) {
		job.StdinBytes, err = readStdin(s)
	}
	return job, err
}

func (o *jobOptions) addFolders() error {
	if o.checkpointed || proto.Size(o.checkpoint) > 0 {
		o.job.Checkpoint = o.checkpoint
	}
	for _, volume := range o.volumes {
		name, mode, hasMode := strings.Cut(volume, ":")
		if hasMode && mode != "ro" {
			return fmt.Errorf("--volume %s: give NAME or NAME:ro; the job finds it at /volumes/NAME", volume)
		}
		o.job.Volumes = append(o.job.Volumes, &sandqv1.VolumeMount{Name: name, ReadOnly: hasMode})
	}
	return nil
}

func (o *jobOptions) addSchema(s *session) error {
	if o.schema == "" {
		return nil
	}
	text, err := readSource(s, o.schema)
	if err != nil {
		return err
	}
	o.job.OutputSchema = &structpb.Struct{}
	if err := strictjson.Unmarshal([]byte(text), o.job.OutputSchema); err != nil {
		return fmt.Errorf("--output-schema: %s is not a JSON object: %w", o.schema, err)
	}
	return nil
}

// withModuleKind makes up for an .mjs file's being run as main.js, unless the job has its own
// package.json to say what that is.
func withModuleKind(files []*sandqv1.InputFile, source string) []*sandqv1.InputFile {
	const manifest = "package.json"
	isManifest := func(file *sandqv1.InputFile) bool { return file.GetPath() == manifest }
	if !strings.EqualFold(filepath.Ext(source), ".mjs") || slices.ContainsFunc(files, isManifest) {
		return files
	}
	return append(files, &sandqv1.InputFile{Path: manifest, Text: `{"type": "module"}`})
}

// programOf leaves an unknown language for the gateway to refuse.
func programOf(languageName, source string) program {
	l, named := language.Named(languageName)
	if !named {
		l, _ = language.OfFile(source)
	}
	own := program{name: l.Source}
	if source != "-" {
		own.local, _ = os.Stat(source) // With -c there is no file.
	}
	return own
}

func notUTF8(text string) bool { return !utf8.ValidString(text) }

func languageOf(source string) (string, error) {
	if source == "" || source == "-" {
		return language.Python.Name, nil
	}
	if l, ok := language.OfFile(source); ok {
		return l.Name, nil
	}
	return "", fmt.Errorf("the extension of %s does not tell its language: give --language (%s) or --runtime",
		source, strings.Join(language.Names(), ", "))
}

func readSource(s *session, path string) (string, error) {
	file, err := s.open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	code, err := readPart(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), "the program")
	return string(code), err
}

func readStdin(s *session) ([]byte, error) {
	if isTerminal(s.stderr) {
		hint := time.AfterFunc(3*time.Second, func() { s.note("waiting for the end of standard input (-n does without it)") })
		defer hint.Stop()
	}
	return readPart(s.stdin, "standard input")
}

// readPart stops reading where no job could hold more, since the input may have no end.
func readPart(r io.Reader, what string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, sandqv1.MaxJobBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", what, err)
	}
	if len(data) > sandqv1.MaxJobBytes {
		return nil, fmt.Errorf("%s is over %d MiB, the most that a job holds: pass large data with --file",
			what, sandqv1.MaxJobBytes>>20)
	}
	return data, nil
}
