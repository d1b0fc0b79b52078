//go:build linux

// Command bench compares sandq with other ways to run the same programs on this machine, and checks
// every result. `make bench` runs it under a new `sandq dev`, which tells it where to call.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/sandq-dev/sandq/internal/language"
)

type options struct {
	rounds   int
	round    time.Duration
	only     *regexp.Regexp
	goJudge  string
	fsyncDir string
}

func main() {
	var o options
	flag.IntVar(&o.rounds, "rounds", 5, "how many turns each contender gets")
	flag.DurationVar(&o.round, "round", 2*time.Second, "about how long a turn lasts")
	flag.StringVar(&o.goJudge, "go-judge", "", "the `URL` of a running go-judge, to compare as well")
	flag.StringVar(&o.fsyncDir, "fsync-dir", "/var/tmp", "a folder on the disk that Postgres commits to")
	flag.Func("python-flag", "start the others' Python with this `FLAG`: -S leaves out what installed packages add to its start", func(text string) error {
		python := interpreters[language.Python.Name]
		python.flags = append(python.flags, text)
		interpreters[language.Python.Name] = python
		return nil
	})
	flag.Func("only", "measure only the rows whose names match this `REGEXP`", func(text string) (err error) {
		o.only, err = regexp.Compile(text)
		return err
	})
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, files []string) error {
	if o.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	workloads, err := load(files)
	if err != nil {
		return err
	}
	service, err := newSandq()
	if err != nil {
		return err
	}
	defer service.client.Close()
	bare := contender{"bare interpreter", unsandboxed, onePerProcess(bareCommand, true)}
	rivals := []contender{{"bubblewrap", rival, onePerProcess(bubblewrapCommand, false)}}
	if o.goJudge != "" {
		rivals = append(rivals, contender{"go-judge", rival, goJudge(o.goJudge)})
	}
	rivals = append(rivals, bare)

	fmt.Printf("%d cores. Medians of %d alternating rounds, with the range; every result is checked.\n", runtime.NumCPU(), o.rounds)
	for _, w := range workloads {
		if !o.wants(w.name) {
			continue
		}
		if err := compare(ctx, o, w, bare, slices.Concat([]contender{{"sandq", subject, service.batch}}, rivals), throughput); err != nil {
			return err
		}
	}
	if len(files) > 0 {
		return nil
	}
	overHTTP := slices.Concat([]contender{{"sandq over HTTP", subject, service.oneByOne}}, rivals)
	for _, pause := range []time.Duration{0, 20 * time.Millisecond} {
		w := oneLiners(fmt.Sprintf("latency of one Python job at a time, %v apart", pause), 50)
		if !o.wants(w.name) {
			continue
		}
		if err := compare(ctx, o, w, bare, overHTTP, latency(pause)); err != nil {
			return err
		}
		took, err := fsyncTime(o.fsyncDir)
		if err != nil {
			return err
		}
		fmt.Printf("  A write and fsync in %s takes %.2f ms.\n", o.fsyncDir, milliseconds(took))
	}
	return nil
}

func (o options) wants(row string) bool { return o.only == nil || o.only.MatchString(row) }
