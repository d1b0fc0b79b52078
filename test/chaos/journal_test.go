//go:build linux && chaos

package chaos

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/test/chaos/check"
)

// A worker says "starting" before each run, and takes it back if its sandbox could start nothing.
var starting = regexp.MustCompile(`msg=(starting|unstarted) execution=(\S+) attempt=(\d+)`)

// A journal is the logs of a fleet's processes, as they were heard.
type journal struct {
	mu     sync.Mutex
	lines  []line
	starts []check.Start
}

type line struct {
	time         time.Time
	source, text string
}

func (j *journal) note(source, text string) {
	if strings.Contains(text, " - rid:") {
		return // A NATS node logs each try to reach a dead one.
	}
	match := starting.FindStringSubmatch(text)
	j.mu.Lock()
	defer j.mu.Unlock()
	if match == nil {
		j.lines = append(j.lines, line{time.Now(), source, text})
		return
	}
	attempt, _ := strconv.ParseInt(match[3], 10, 32)
	start := check.Start{Execution: match[2], Attempt: int32(attempt), Worker: source}
	if match[1] == "starting" {
		j.starts = append(j.starts, start)
	} else if i := slices.Index(j.starts, start); i >= 0 {
		j.starts = slices.Delete(j.starts, i, i+1)
	}
}

// last finds the latest line that holds some text, or gives the zero line.
func (j *journal) last(text string) line {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, l := range slices.Backward(j.lines) {
		if strings.Contains(l.text, text) {
			return l
		}
	}
	return line{}
}

func (j *journal) allStarts() []check.Start {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.starts)
}

func (j *journal) startsOf(execution string) []check.Start {
	return slices.DeleteFunc(j.allStarts(), func(s check.Start) bool { return s.Execution != execution })
}

// keepIfFailed writes it where it outlasts the test.
func (j *journal) keepIfFailed(t *testing.T) {
	t.Helper()
	if !t.Failed() {
		return
	}
	file, err := os.CreateTemp("", "sandq-chaos-*.log") //nolint:usetesting // It must outlast the test.
	require.NoError(t, err)
	defer file.Close()
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, l := range j.lines {
		fmt.Fprintln(file, l.time.Format("15:04:05.000"), l.source, l.text)
	}
	t.Log("the fleet's logs are in", file.Name())
}
