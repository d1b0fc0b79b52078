//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type object = map[string]any

// goJudge calls POST /run, with the limits that sandq has by default. It keeps what a compiler built
// in its file store, for the cases to name.
func goJudge(url string) runner {
	url = strings.TrimSuffix(url, "/")
	header := http.Header{"Content-Type": {"application/json"}}
	return func(ctx context.Context, jobs []*sandqv1.Job, p pace) (turn, error) {
		return p.each(ctx, len(jobs), func(ctx context.Context, i int) (outcome, error) {
			var cached string
			all, err := inSteps(jobs[i], func(job *sandqv1.Job) (outcome, error) {
				body, err := json.Marshal(goJudgeRequest(job, cached))
				if err == nil {
					body, err = call(ctx, http.MethodPost, url+"/run", header, body)
				}
				if err != nil {
					return outcome{}, err
				}
				return goJudgeOutcome(body, &cached)
			})
			if err == nil && cached != "" {
				_, err = call(ctx, http.MethodDelete, url+"/file/"+cached, header, nil)
			}
			return all, err
		})
	}
}

func goJudgeRequest(job *sandqv1.Job, cached string) object {
	copyIn := object{}
	var keep []string
	if job.Language == language.CPP.Name {
		keep = []string{built}
	}
	if job.Language == built {
		copyIn[built] = object{"fileId": cached}
	} else {
		for path, content := range folder(job) {
			copyIn[path] = object{"content": content}
		}
	}
	return object{"cmd": []object{{
		"args": command(job), "env": environment(job), "copyIn": copyIn, "copyOutCached": keep,
		"files":    []object{{"content": stdin(job)}, {"name": "stdout", "max": 16 << 20}, {"name": "stderr", "max": 16 << 20}},
		"cpuLimit": jobTimeout, "clockLimit": jobTimeout, "memoryLimit": 1 << 30, "procLimit": 256,
	}}}
}

func goJudgeOutcome(reply []byte, cached *string) (outcome, error) {
	var results []struct {
		Status     string
		ExitStatus int
		Files      map[string]string
		FileIDs    map[string]string
	}
	if err := json.Unmarshal(reply, &results); err != nil || len(results) != 1 {
		return outcome{}, fmt.Errorf("not a reply of go-judge: %s", reply)
	}
	r := results[0]
	*cached = cmp.Or(r.FileIDs[built], *cached)
	switch r.Status {
	case "Accepted", "Nonzero Exit Status":
	case "Signalled":
		r.ExitStatus += 128
	default:
		return outcome{}, fmt.Errorf("a job did not run to its end: %s", reply)
	}
	return outcome{r.ExitStatus, r.Files["stdout"], r.Files["stderr"]}, nil
}
