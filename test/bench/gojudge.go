//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type object = map[string]any

// goJudge calls POST /run, with the limits that sandq has by default.
func goJudge(url string) runner {
	url = strings.TrimSuffix(url, "/") + "/run"
	header := http.Header{"Content-Type": {"application/json"}}
	return func(ctx context.Context, jobs []*sandqv1.Job, p pace) (turn, error) {
		return p.each(ctx, len(jobs), func(ctx context.Context, i int) (outcome, error) {
			body, err := json.Marshal(goJudgeRequest(jobs[i]))
			if err == nil {
				body, err = post(ctx, url, header, body)
			}
			if err != nil {
				return outcome{}, err
			}
			return goJudgeOutcome(body)
		})
	}
}

func goJudgeRequest(job *sandqv1.Job) object {
	copyIn := object{}
	for path, content := range folder(job) {
		copyIn[path] = object{"content": content}
	}
	return object{"cmd": []object{{
		"args": command(job), "env": environment(job), "copyIn": copyIn,
		"files":    []object{{"content": stdin(job)}, {"name": "stdout", "max": 16 << 20}, {"name": "stderr", "max": 16 << 20}},
		"cpuLimit": jobTimeout, "clockLimit": jobTimeout, "memoryLimit": 1 << 30, "procLimit": 256,
	}}}
}

func goJudgeOutcome(reply []byte) (outcome, error) {
	var results []struct {
		Status     string
		ExitStatus int
		Files      map[string]string
	}
	if err := json.Unmarshal(reply, &results); err != nil || len(results) != 1 {
		return outcome{}, fmt.Errorf("not a reply of go-judge: %s", reply)
	}
	r := results[0]
	switch r.Status {
	case "Accepted", "Nonzero Exit Status":
	case "Signalled":
		r.ExitStatus += 128
	default:
		return outcome{}, fmt.Errorf("a job did not run to its end: %s", reply)
	}
	return outcome{r.ExitStatus, r.Files["stdout"], r.Files["stderr"]}, nil
}
