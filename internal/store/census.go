package store

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Times are counted in bins, four to each doubling, from shortestTime to more than a week.
const (
	shortestTime    = 100 * time.Microsecond
	binsPerDoubling = 4
	timeBins        = 132
	stateBins       = 24
)

// A census counts ended executions by state, then by latency, then by run time. It is stored as it
// is, and two of them are combined by adding their counts.
type census [stateBins + 2*timeBins]int64

func (c *census) states() []int64    { return c[:stateBins] }
func (c *census) latencies() []int64 { return c[stateBins:][:timeBins] }
func (c *census) runTimes() []int64  { return c[stateBins+timeBins:] }

// count takes a run time of zero for a program that never ran.
func (c *census) count(state sandqv1.State, latency, runTime time.Duration) {
	c.states()[state]++
	if runTime > 0 {
		c.latencies()[timeBin(latency)]++
		c.runTimes()[timeBin(runTime)]++
	}
}

func (c *census) add(counts []int64) {
	for i, n := range counts[:min(len(counts), len(c))] {
		c[i] += n
	}
}

func (c *census) step(start time.Time) *sandqv1.ActivityStep {
	step := &sandqv1.ActivityStep{
		StartTime: timestamppb.New(start), States: map[string]int64{}, Latency: percentiles(c.latencies()), RunTime: percentiles(c.runTimes()),
	}
	for state, n := range c.states() {
		if n > 0 {
			step.States[sandqv1.State(state).String()] = n
			step.Executions += n
		}
	}
	return step
}

func timeBin(d time.Duration) int {
	return min(int(binsPerDoubling*math.Log2(float64(max(d, shortestTime))/float64(shortestTime))), timeBins-1)
}

func percentiles(bins []int64) *sandqv1.Percentiles {
	var all int64
	for _, n := range bins {
		all += n
	}
	if all == 0 {
		return nil
	}
	at := func(percent int64) float64 {
		bin := 0
		for seen := bins[0]; 100*seen < percent*all; seen += bins[bin] {
			bin++
		}
		return shortestTime.Seconds() * math.Exp2((float64(bin)+0.5)/binsPerDoubling)
	}
	return &sandqv1.Percentiles{P50Seconds: at(50), P95Seconds: at(95), P99Seconds: at(99)}
}
