package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const redrawEvery = 100 * time.Millisecond

// progress keeps one line on a terminal up to date. Anywhere else it shows nothing.
type progress struct {
	terminal *os.File
	batch    *sandqv1.Batch
	total    int
	began    time.Time
	// inherited is how many jobs had ended before this run, which its rate leaves out.
	inherited int32
	visible   bool
	drawn     time.Time
}

func newProgress(w io.Writer, batch *sandqv1.Batch, total int) *progress {
	p := &progress{total: total, began: time.Now(), inherited: batch.Finished}
	if file, ok := w.(*os.File); ok && isTerminal(file) && os.Getenv("TERM") != "dumb" {
		p.terminal = file
	}
	p.update(batch)
	return p
}

func (p *progress) update(batch *sandqv1.Batch) {
	p.batch = batch
	if p.terminal == nil || (p.visible && time.Since(p.drawn) < redrawEvery && p.rate() > 2/redrawEvery.Seconds()) {
		return
	}
	line := fmt.Sprintf("%d/%d", batch.GetFinished(), p.total)
	if rate := p.rate(); rate > 0 {
		left := time.Duration(float64(p.total-int(batch.GetFinished())) / rate * float64(time.Second))
		line += fmt.Sprintf("  %.1f jobs/s  %s left  %s", rate, left.Round(time.Second), tally(batch.GetStates()))
	}
	// A line that wrapped could not be drawn over.
	if width, _, err := term.GetSize(int(p.terminal.Fd())); err == nil && width > 0 {
		line = line[:min(len(line), width-1)]
	}
	fmt.Fprint(p.terminal, "\r", line, "\x1b[K")
	p.visible, p.drawn = true, time.Now()
}

func (p *progress) clear() {
	if p.visible {
		fmt.Fprint(p.terminal, "\r\x1b[K")
		p.visible = false
	}
}

func (p *progress) rate() float64 {
	return float64(p.batch.GetFinished()-p.inherited) / time.Since(p.began).Seconds()
}

func (p *progress) summary() string {
	return fmt.Sprintf("%s in %s (batch %s)",
		tally(p.batch.GetStates()), time.Since(p.began).Round(time.Millisecond), p.batch.GetId())
}

// tally lists counts by state, in the order that the API declares the states.
func tally(states map[string]int32) string {
	var parts []string
	byNumber := func(a, b string) int { return int(sandqv1.State_value[a] - sandqv1.State_value[b]) }
	for _, state := range slices.SortedFunc(maps.Keys(states), byNumber) {
		if states[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", states[state], state))
		}
	}
	return strings.Join(parts, ", ")
}
