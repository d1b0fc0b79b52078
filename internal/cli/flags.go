package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// pairs is a repeatable NAME=VALUE flag. Unlike pflag's own, it leaves commas and quotes alone.
type pairs map[string]string

func (p *pairs) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" || !utf8.ValidString(text) {
		return fmt.Errorf("write it as %s, in UTF-8", p.Type())
	}
	if *p == nil {
		*p = pairs{}
	}
	(*p)[name] = value
	return nil
}

func (*pairs) Type() string { return "NAME=VALUE" }

func (p *pairs) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(*p)) {
		parts = append(parts, name+"="+(*p)[name])
	}
	return strings.Join(parts, " ")
}

// enums is a repeatable flag that takes the names of a protobuf enum's values, in any letter case.
type enums[E ~int32] struct {
	values  *[]E
	numbers map[string]int32
}

func enumsFlag[E ~int32](cmd *cobra.Command, values *[]E, numbers map[string]int32, name, usage string) {
	flag := enums[E]{values, numbers}
	cmd.Flags().Var(flag, name, usage)
	offer(cmd, name, flag.names())
}

func (e enums[E]) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		number := e.numbers[strings.ToUpper(strings.TrimSpace(name))]
		if number == 0 {
			return fmt.Errorf("choose from %s", strings.Join(e.names(), ", "))
		}
		*e.values = append(*e.values, E(number))
	}
	return nil
}

func (e enums[E]) names() []string {
	names := make([]string, len(e.numbers))
	for name, number := range e.numbers {
		names[number] = strings.ToLower(name)
	}
	return names[1:]
}

func (enums[E]) Type() string   { return "NAME" }
func (enums[E]) String() string { return "" }

// offer gives the shell a flag's values to complete.
func offer(cmd *cobra.Command, flag string, values []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// moment is a flag that takes a time, or a distance from now: into the past or the future, by sign.
type moment struct {
	time **timestamppb.Timestamp
	sign int
}

func (m moment) Set(text string) error {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			*m.time = timestamppb.New(t)
			return nil
		}
	}
	distance, ok := parseDuration(text)
	if !ok || distance == 0 {
		return fmt.Errorf("give a duration (90m, 7d), a date in UTC (%s) or a time (2006-01-02T15:04:05Z)", time.DateOnly)
	}
	*m.time = timestamppb.New(time.Now().Add(time.Duration(m.sign) * distance))
	return nil
}

func (moment) Type() string   { return "TIME" }
func (moment) String() string { return "" }

// limitFlags names each flag after its field, as the gateway's refusals do.
func limitFlags(flags *pflag.FlagSet, limits *sandqv1.Limits) {
	flags.Var((*secondsFlag)(&limits.WallSeconds), "wall-seconds", "limit on the time from start to exit: seconds, or 90m, 72h, 3d")
	flags.Var((*secondsFlag)(&limits.CpuSeconds), "cpu-seconds", "limit on processor time")
	flags.Var((*megabytesFlag)(&limits.MemoryMb), "memory-mb", "limit on memory: MiB, or 512M, 20G")
	flags.Int32Var(&limits.Cpus, "cpus", 0, "limit on busy processors")
	flags.Int32Var(&limits.Processes, "processes", 0, "limit on processes and threads")
	flags.Var((*megabytesFlag)(&limits.DiskMb), "disk-mb", "limit on files written")
	flags.Var((*megabytesFlag)(&limits.OutputMb), "output-mb", "limit on standard output and error")
}

// A listing is the --limit flag of a command that reads pages.
type listing struct{ limit uint32 }

func (l *listing) flag(flags *pflag.FlagSet) {
	flags.Uint32Var(&l.limit, "limit", 50, "the most to list; 0 for all")
}

// pageSize asks for one more than the limit, to learn whether there are more.
func (l *listing) pageSize() int32 {
	const largest = 1000
	if l.limit == 0 || l.limit >= largest {
		return largest
	}
	return int32(l.limit) + 1
}
