package conform

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"
	"time"

	"github.com/sandq-dev/sandq/internal/outputschema"
)

const (
	helperName = "sandq-conform"

	// Processor time, so that no verdict depends on the worker's load.
	maxTime   = 10 * time.Second
	maxMemory = 512 << 20
	// A helper that has grown past this is not kept.
	idleMemory = 64 << 20
	watchEvery = 10 * time.Millisecond
	// A complaint may repeat all of the output. It starts with where, and ends with what was wanted.
	complaintEnds = 400
)

type question struct{ Schema, Output []byte }

type answer struct {
	Wrong string
	// Last tells that the helper takes no more questions.
	Last bool
}

func init() {
	if os.Args[0] != helperName {
		return
	}
	debug.SetMaxStack(math.MaxInt32) // A schema that only refers to itself is to meet maxMemory first.
	debug.SetMemoryLimit(maxMemory * 3 / 4)
	questions, answers := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for j := (&judge{}); ; {
		var q question
		if questions.Decode(&q) != nil {
			os.Exit(0)
		}
		if said := j.watched(q); answers.Encode(said) != nil || said.Last {
			os.Exit(0)
		}
	}
}

// A judge keeps the last schema, since a batch's jobs share theirs.
type judge struct {
	text   []byte
	schema *outputschema.Schema
}

func (j *judge) watched(q question) answer {
	deadline, done := processorTime()+maxTime, make(chan error, 1)
	go func() { done <- j.check(q) }()
	for watch := time.Tick(watchEvery); processorTime() < deadline && memory() < maxMemory; {
		select {
		case err := <-done:
			return answer{Wrong: complaint(err), Last: memory() > idleMemory}
		case <-watch:
		}
	}
	return answer{Last: true, Wrong: fmt.Sprintf("standard output could not be checked against output_schema within %v and %d MiB; print less, or simplify the schema",
		maxTime, maxMemory>>20)}
}

func (j *judge) check(q question) error {
	if !bytes.Equal(q.Schema, j.text) {
		schema, err := outputschema.Compile(q.Schema)
		if err != nil {
			return err
		}
		j.text, j.schema = q.Schema, schema
	}
	return j.schema.Check(q.Output)
}

func complaint(err error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	if len(text) > 2*complaintEnds {
		text = text[:complaintEnds] + " ... " + text[len(text)-complaintEnds:]
	}
	return strings.ToValidUTF8(text, "")
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail for this process.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func memory() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
