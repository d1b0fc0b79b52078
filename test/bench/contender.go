//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// jobTimeout is sandq's default wall limit, which the others get too.
const jobTimeout = 30 * time.Second

type role int

const (
	subject role = iota
	rival
	unsandboxed
)

// A contender is one way to run programs.
type contender struct {
	name string
	role role
	run  runner
}

type runner func(ctx context.Context, jobs []*sandqv1.Job, p pace) (turn, error)

// A pace is how many jobs are in flight, and how long each lane rests between two.
type pace struct {
	lanes int
	pause time.Duration
}

// A turn is what came of giving a contender some jobs.
type turn struct {
	outcomes  []outcome
	elapsed   time.Duration
	latencies []time.Duration
}

type outcome struct {
	exitCode int
	stdout   string
	// stderr is shown when a result is wrong. It is not compared, since it names paths.
	stderr string
}

// each times calls of one for every index below count.
func (p pace) each(ctx context.Context, count int, one func(context.Context, int) (outcome, error)) (turn, error) {
	t := turn{outcomes: make([]outcome, count), latencies: make([]time.Duration, count)}
	lanes, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	began := time.Now()
	for range p.lanes {
		lanes.Go(func() (err error) {
			for i := int(taken.Add(1)) - 1; i < count && err == nil; i = int(taken.Add(1)) - 1 {
				time.Sleep(p.pause)
				sent := time.Now()
				t.outcomes[i], err = one(ctx, i)
				t.latencies[i] = time.Since(sent)
			}
			return err
		})
	}
	err := lanes.Wait()
	t.elapsed = time.Since(began)
	return t, err
}

// web keeps a connection for every lane.
var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096, DisableCompression: true}}

func call(ctx context.Context, method, url string, header http.Header, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, reply)
	}
	return reply, err
}
