//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

// A measure is a kind of figure, and the paces at which a contender may go for it.
type measure struct {
	unit  string
	paces []pace
	// figure reads a turn. speed turns a figure into a number of which more is better.
	figure func(turn) float64
	speed  func(figure float64) float64
}

var throughput = measure{
	unit:   "jobs/s",
	paces:  []pace{{lanes: runtime.NumCPU()}, {lanes: 2 * runtime.NumCPU()}, {lanes: 4 * runtime.NumCPU()}},
	figure: func(t turn) float64 { return float64(len(t.outcomes)) / t.elapsed.Seconds() },
	speed:  func(rate float64) float64 { return rate },
}

func latency(pause time.Duration) measure {
	return measure{
		unit:   "ms",
		paces:  []pace{{lanes: 1, pause: pause}},
		figure: func(t turn) float64 { return milliseconds(median(t.latencies)) },
		speed:  func(ms float64) float64 { return 1 / ms },
	}
}

// An entry is one contender's part in a comparison.
type entry struct {
	contender
	pace    pace
	passes  int
	figures []float64
}

type comparison struct {
	options
	measure
	workload  *workload
	reference *reference
}

func compare(ctx context.Context, o options, w *workload, bare contender, contenders []contender, m measure) (err error) {
	fmt.Printf("\n%s\n", w.name)
	c := comparison{options: o, measure: m, workload: w}
	if c.reference, err = newReference(ctx, w, bare); err != nil {
		return fmt.Errorf("%s: %w", bare.name, err)
	}
	var entries []*entry
	for _, contender := range contenders {
		e := &entry{contender: contender, passes: 1}
		if err := c.warmUp(ctx, e); err != nil {
			return err
		}
		entries = append(entries, e)
	}
	for round := range o.rounds {
		for i := range entries {
			// Who goes first moves on each round.
			e := entries[(round+i)%len(entries)]
			figure, err := c.play(ctx, e, e.pace)
			if err != nil {
				return err
			}
			e.figures = append(e.figures, figure)
		}
	}
	return c.report(entries)
}

// warmUp gives a contender one pass to wake up, then a turn at each pace, and keeps the best.
func (c *comparison) warmUp(ctx context.Context, e *entry) error {
	if _, err := c.play(ctx, e, c.paces[0]); err != nil {
		return err
	}
	var best float64
	for _, p := range c.paces {
		figure, err := c.play(ctx, e, p)
		if err != nil {
			return err
		}
		if speed := c.speed(figure); speed > best {
			best, e.pace = speed, p
		}
	}
	return nil
}

// play runs and checks one turn, and sizes the next. A turn is whole passes, so every contender
// runs the same mix of jobs.
func (c *comparison) play(ctx context.Context, e *entry, p pace) (float64, error) {
	t, err := e.run(ctx, c.workload.take(e.passes), p)
	if err == nil {
		err = c.reference.check(t.outcomes, e.passes)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", e.name, err)
	}
	e.passes = max(1, int(math.Round(float64(e.passes)*c.round.Seconds()/t.elapsed.Seconds())))
	return c.figure(t), nil
}

func (c *comparison) report(entries []*entry) error {
	speed := func(e *entry) float64 { return c.speed(median(e.figures)) }
	rivals := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.role != rival })
	fastest := slices.MaxFunc(rivals, func(a, b *entry) int { return cmp.Compare(speed(a), speed(b)) })
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, e := range entries {
		fmt.Fprintf(table, "  %s\t%8.2f %s\t(%.2f to %.2f)\t%5.2fx the speed of %s\t", e.name, median(e.figures), c.unit,
			slices.Min(e.figures), slices.Max(e.figures), speed(e)/speed(fastest), fastest.name)
		if len(c.paces) > 1 && e.role != subject {
			fmt.Fprintf(table, "%d at once", e.pace.lanes)
		}
		fmt.Fprintln(table)
	}
	if unsteady := len(c.reference.unsteady); unsteady > 0 {
		fmt.Fprintf(table, "  %d jobs print something else each time, so only their exit codes were checked.\n", unsteady)
	}
	return table.Flush()
}

func median[T ~int64 | ~float64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
