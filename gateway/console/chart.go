package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A chart is drawn on a plane that is one unit wide for each step and 100 high, and is stretched to fit.
// Its labels are HTML, so they keep their size.
type chart struct {
	Summary string
	// Step is the length of one, in words.
	Step string
	// Tips describe each step.
	Tips  []string
	Paths []stroke
	// Levels label evenly spaced heights from the top, and Times the steps from the first to the last.
	Levels, Times []string
}

type stroke struct{ Class, Data string }

func newChart(a *sandqv1.Activity, tip func(*sandqv1.ActivityStep) string) *chart {
	steps, step := a.GetSteps(), time.Duration(a.GetStepSeconds())*time.Second
	c, layout := &chart{Step: strings.Replace(duration(step.Seconds()), "60 s", "minute", 1)}, "15:04"
	if step >= time.Hour {
		layout = "Jan 2"
	}
	const spans = 4
	for i := range spans + 1 {
		c.Times = append(c.Times, steps[0].GetStartTime().AsTime().Add(step*time.Duration(len(steps)*i)/spans).Format(layout))
	}
	for _, s := range steps {
		c.Tips = append(c.Tips, s.GetStartTime().AsTime().Format("Jan 2 15:04")+" UTC\n"+tip(s))
	}
	return c
}

func throughputChart(a *sandqv1.Activity) *chart {
	c := newChart(a, func(s *sandqv1.ActivityStep) string {
		tip := []string{count(s.GetExecutions()) + " ended"}
		for _, o := range outcomes(s.GetStates(), s.GetExecutions()) {
			tip = append(tip, label(o.State)+": "+count(o.Count))
		}
		return strings.Join(tip, "\n")
	})
	var most int64
	for _, s := range a.GetSteps() {
		most = max(most, s.GetExecutions())
	}
	const levels = 4
	unit := roundUp((most + levels - 1) / levels)
	for i := range int64(levels + 1) {
		c.Levels = append(c.Levels, count(unit*(levels-i)))
	}
	c.Summary = fmt.Sprintf("Executions ended per %s: at most %s", c.Step, count(most))
	floors := make([]float64, len(a.GetSteps()))
	for _, state := range statesFrom(sandqv1.State_SUCCEEDED) {
		var bars strings.Builder
		for x, s := range a.GetSteps() {
			if n := s.GetStates()[state.String()]; n > 0 {
				// A lone execution still shows beside a million.
				height := max(100*float64(n)/float64(unit*levels), 0.4)
				fmt.Fprintf(&bars, "M%d.12 %.2fv%.2fh.76v%.2fz", x, 100-floors[x], -height, height)
				floors[x] += height
			}
		}
		if bars.Len() > 0 {
			c.Paths = append(c.Paths, stroke{"bar " + tone(state), bars.String()})
		}
	}
	return c
}

// roundUp gives a round number that is n or a little more.
func roundUp(n int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, lead := range []int64{1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 25} {
			if lead*power >= n {
				return lead * power
			}
		}
	}
}

// latencyChart is logarithmic, since a batch waits thousands of times as long as a single call.
func latencyChart(a *sandqv1.Activity) *chart {
	c := newChart(a, func(s *sandqv1.ActivityStep) string {
		p := s.GetLatency()
		return fmt.Sprintf("p50: %s\np95: %s\np99: %s", duration(p.GetP50Seconds()), duration(p.GetP95Seconds()), duration(p.GetP99Seconds()))
	})
	c.Summary = "Latency per " + c.Step + ": the median of the period is " + duration(a.GetTotal().GetLatency().GetP50Seconds())
	low, high := math.Inf(1), math.Inf(-1)
	for _, s := range a.GetSteps() {
		if p := s.GetLatency(); p != nil {
			low, high = min(low, math.Floor(math.Log10(p.GetP50Seconds()))), max(high, math.Floor(math.Log10(p.GetP99Seconds()))+1)
		}
	}
	for power := high; power >= low; power-- {
		c.Levels = append(c.Levels, duration(math.Pow(10, power)))
	}
	steps := a.GetSteps()
	ran := func(x int) bool { return x >= 0 && x < len(steps) && steps[x].GetLatency() != nil }
	for _, series := range []struct {
		class string
		value func(*sandqv1.Percentiles) float64
	}{{"p99", (*sandqv1.Percentiles).GetP99Seconds}, {"p95", (*sandqv1.Percentiles).GetP95Seconds}, {"p50", (*sandqv1.Percentiles).GetP50Seconds}} {
		var line, dots strings.Builder
		for x, s := range steps {
			if !ran(x) {
				continue
			}
			point := fmt.Sprintf("%d.5 %.2f", x, 100*(high-math.Log10(series.value(s.GetLatency())))/(high-low))
			switch {
			case ran(x - 1):
				line.WriteString("L" + point)
			case ran(x + 1):
				line.WriteString("M" + point)
			default:
				dots.WriteString("M" + point + "h.001")
			}
		}
		c.Paths = append(c.Paths, stroke{"curve " + series.class, line.String()}, stroke{"curve dots " + series.class, dots.String()})
	}
	return c
}
