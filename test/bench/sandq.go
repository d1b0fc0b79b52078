//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type sandq struct {
	client *client.Client
	url    string
	header http.Header
}

func newSandq() (*sandq, error) {
	key := os.Getenv("SANDQ_API_KEY")
	c, err := client.New(client.Config{Address: os.Getenv("SANDQ_ADDRESS"), APIKey: key})
	if err != nil {
		return nil, fmt.Errorf("run this through `make bench`, or `sandq dev -- bench`: %w", err)
	}
	header := http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}}
	return &sandq{c, os.Getenv("SANDQ_URL") + "/v1/executions:run", header}, nil
}

// batch is timed from before the batch exists until its last result. sandq sets its own pace.
func (s *sandq) batch(ctx context.Context, jobs []*sandqv1.Job, _ pace) (turn, error) {
	var t turn
	began := time.Now()
	for execution, err := range s.client.RunBatch(ctx, client.Jobs(jobs...)) {
		var o outcome
		if err == nil {
			o, err = outcomeOf(execution)
		}
		if err != nil {
			return t, err
		}
		t.outcomes = append(t.outcomes, o)
	}
	t.elapsed = time.Since(began)
	return t, nil
}

func (s *sandq) oneByOne(ctx context.Context, jobs []*sandqv1.Job, p pace) (turn, error) {
	return p.each(ctx, len(jobs), func(ctx context.Context, i int) (outcome, error) {
		body, err := protojson.Marshal(jobs[i])
		if err == nil {
			body, err = call(ctx, http.MethodPost, s.url, s.header, body)
		}
		var execution sandqv1.Execution
		if err == nil {
			err = protojson.Unmarshal(body, &execution)
		}
		if err != nil {
			return outcome{}, err
		}
		return outcomeOf(&execution)
	})
}

func outcomeOf(e *sandqv1.Execution) (outcome, error) {
	want := sandqv1.State_FAILED
	if e.Result.GetExitCode() == 0 {
		want = sandqv1.State_SUCCEEDED
	}
	if e.State != want {
		return outcome{}, fmt.Errorf("execution %s is %s: %s", e.Id, e.State, e.Result.GetMessage())
	}
	stdout, stderr := client.Output(e.Result)
	for _, c := range e.Result.GetCases() {
		stdout = append(stdout, c.GetStdout()...)
	}
	return outcome{int(e.Result.GetExitCode()), string(stdout), string(stderr)}, nil
}
