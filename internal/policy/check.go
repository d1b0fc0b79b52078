package policy

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/analyst"
	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// Limits on the analysis of one job. What is past them counts as unanalysable.
const (
	maxSourceBytes = 1 << 20
	maxReadBytes   = 32 << 20
	maxSources     = 2000
	// How deep code may be within code.
	maxDepth      = 8
	processorTime = 3 * time.Second
)

// What findings call the code that is no file of the job's.
const (
	testCodeFile = "test_code"
	checkerFile  = "checker"
)

// ErrUnavailable says that the machine could not check a job, which may be tried again.
var ErrUnavailable = analyst.ErrUnavailable

// Check applies the rules to a job. An error is ctx's, a File's or ErrUnavailable, and never the code's doing.
func (p *Policy) Check(ctx context.Context, job *Job) (Verdict, error) {
	if !p.HasRules() {
		return Verdict{Aliases: job.Aliases}, nil
	}
	in := &inspection{Policy: p, job: job, budget: processorTime, aliases: job.Aliases}
	in.judgeProgram(&job.Program, "")
	if job.Checker != nil {
		in.judgeProgram(job.Checker, checkerFile)
	}
	if slices.ContainsFunc(p.rules, (*rule).readsCode) {
		if err := in.inspectAll(ctx); err != nil {
			return Verdict{}, err
		}
	}
	verdict := in.found.verdict()
	verdict.Aliases = in.aliases
	return verdict, nil
}

// An inspection is the check of one job.
type inspection struct {
	*Policy
	job     *Job
	found   findings
	aliases []byte

	// Every source found so far, in the order of analysis.
	sources  []*source
	seen     map[sourceKey]bool
	shebangs map[*File]string
	// The input files, by each name that code could run or require one by.
	byBase   map[string][]*File
	modules  map[string]bool
	followed map[pathKey]bool
	// The processor time that is left, and the bytes of input files and of reports so far.
	budget time.Duration
	read   int
}

func (in *inspection) judgeProgram(program *Program, file string) {
	for _, r := range in.rules {
		switch {
		case !r.appliesTo(program.Language):
		case r.subject == everyJob && (file == "" || !r.appliesTo(in.job.Language)):
			in.found.add(r.name, r.action, "", 0, r.explain("The policy applies this to every job, whatever its code does.", ""))
		case r.subject == languages && !r.names[program.Language]:
			in.found.add(r.name, r.action, file, 0, r.explain("The language is "+quote(program.Language)+".", "Use one of: "+r.names.some()+"."))
		}
	}
}

func (in *inspection) inspectAll(ctx context.Context) error {
	main := in.mainSource()
	in.sources, in.seen, in.shebangs = []*source{main}, map[sourceKey]bool{}, map[*File]string{}
	if checker := in.job.Checker; checker != nil {
		in.sources = append(in.sources, &source{language: checker.Language, code: checker.Code, file: checkerFile})
	}
	if err := in.addInputFiles(); err != nil {
		return err
	}
	// A source adds to the list what it runs.
	for next := 0; next < len(in.sources); {
		s := in.sources[next]
		next++
		report, err := in.analyse(ctx, s)
		if err != nil {
			return err
		}
		if err := in.follow(s, report); err != nil {
			return err
		}
		in.judge(s, report)
		if s == main && in.job.Session {
			in.remember(s, report.Aliases)
		}
		s.code = ""
	}
	return nil
}

func (in *inspection) mainSource() *source {
	job := in.job
	main := &source{language: job.Language, code: job.Code, file: job.Source}
	if usual, builtIn := language.Named(job.Language); builtIn && main.file == "" {
		main.file = usual.Source
	}
	if job.TestCode != "" {
		// They are run as one file.
		separator := "\n"
		if job.Language == language.JavaScript.Name {
			separator = "\n;"
		}
		main.testsFrom = 2 + strings.Count(job.Code, "\n")
		main.code = job.Code + separator + strings.TrimPrefix(job.TestCode, "\uFEFF")
	}
	if job.Language == language.Python.Name {
		main.inherited = decodeAliases(job.Aliases)
	}
	return main
}

func (in *inspection) analyse(ctx context.Context, s *source) (*facts.Report, error) {
	fault := analyst.Unsupported(s.language)
	if fault == "" && (in.budget <= 0 || in.read >= maxReadBytes) {
		fault = "is more code than can be analysed for one job"
	}
	if fault == "" && s.input != nil {
		data, err := s.input.Read(maxSourceBytes + 1)
		if err != nil {
			return nil, err
		}
		s.code, in.read = string(data), in.read+len(data)
	}
	switch {
	case s.input == nil && s.code == "":
		return &facts.Report{}, nil
	case fault != "":
		return &facts.Report{Fault: fault}, nil
	case len(s.code) > maxSourceBytes:
		return &facts.Report{Fault: "is larger than the 1 MiB that can be analysed"}, nil
	}
	reply, err := analyst.Analyse(ctx, in.job.Tenant, &analyst.Request{Language: s.language, Source: s.code, Aliases: s.inherited, Budget: in.budget})
	if err != nil {
		return nil, err
	}
	in.budget -= reply.Spent
	in.read += reply.Size()
	return &reply.Report, nil
}
