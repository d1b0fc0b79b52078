package gateway

import (
	"bytes"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// present turns a stored execution into what a caller sees, fetching the blobs that this takes.
func (s *service) present(ctx context.Context, e store.Execution) (_ *sandqv1.Execution, err error) {
	if e.Saves {
		if e.Head.Checkpoints, err = s.store.Checkpoints(ctx, uuid.MustParse(e.Head.GetId())); err != nil {
			return nil, err
		}
	}
	o := e.Outcome
	if o == nil {
		return e.Head, nil
	}
	r := &sandqv1.Result{
		ExitCode:           o.GetExitCode(),
		Signal:             o.GetSignal(),
		StdoutDroppedBytes: o.GetStdoutDroppedBytes(),
		StderrDroppedBytes: o.GetStderrDroppedBytes(),
		FilesTruncated:     o.GetFilesTruncated(),
		QueueSeconds:       o.GetQueueTime().AsDuration().Seconds(),
		WallSeconds:        o.GetWallTime().AsDuration().Seconds(),
		CpuSeconds:         o.GetCpuTime().AsDuration().Seconds(),
		PeakMemoryBytes:    o.GetPeakMemoryBytes(),
		LimitHit:           o.GetLimitHit(),
		WarmProfile:        o.GetWarmProfile(),
		Message:            o.GetMessage(),
		SessionEnded:       o.GetSessionEnded(),
	}
	if r.Stdout, r.StdoutBytes, err = s.stream(ctx, o.GetStdout()); err != nil {
		return nil, err
	}
	if r.Stderr, r.StderrBytes, err = s.stream(ctx, o.GetStderr()); err != nil {
		return nil, err
	}
	if c := o.GetCompilation(); c != nil {
		r.Compile = &sandqv1.CompileResult{
			ExitCode: c.GetExitCode(), Output: strings.ToValidUTF8(string(c.GetOutput()), "\uFFFD"), Cached: c.GetCached(),
			WallSeconds: c.GetWallTime().AsDuration().Seconds(), CpuSeconds: c.GetCpuTime().AsDuration().Seconds(),
		}
	}
	if o.GetCases() != nil {
		cases := &fleetv1.CaseResults{}
		if err := loadMessage(ctx, s.store, callerOf(ctx).scope.Tenant, o.GetCases(), cases); err != nil {
			return nil, err
		}
		r.Cases = cases.GetResults()
	}
	if o.GetShown() != nil {
		shown := &fleetv1.Shown{}
		if err := loadMessage(ctx, s.store, callerOf(ctx).scope.Tenant, o.GetShown(), shown); err != nil {
			return nil, err
		}
		r.Value, r.Error, r.Displays = shown.GetValue(), shown.GetError(), shown.GetDisplays()
	}
	room := int64(sandqv1.MaxResultFileBytes)
	for i, file := range o.GetFiles() {
		out := &sandqv1.OutputFile{
			Path: file.GetPath(), Size: file.GetContent().GetSize(), FileId: outputFileID(e.Head.GetId(), i), Executable: file.GetExecutable(),
		}
		if out.GetSize() <= room {
			room -= out.GetSize()
			if out.Data, err = s.load(ctx, file.GetContent()); err != nil {
				return nil, err
			}
		}
		r.Files = append(r.Files, out)
	}
	e.Head.Result, e.Head.RuntimeDigest = r, o.GetRuntimeDigest()
	return e.Head, nil
}

// stream gives output as text, and also exactly if the text is not.
func (s *service) stream(ctx context.Context, content *fleetv1.Content) (text string, exact []byte, err error) {
	data, err := s.load(ctx, content)
	if err != nil || utf8.Valid(data) {
		return string(data), nil, err
	}
	var valid strings.Builder
	valid.Grow(len(data))
	for _, r := range string(data) {
		valid.WriteRune(r)
	}
	return valid.String(), data, nil
}

func (s *service) load(ctx context.Context, content *fleetv1.Content) ([]byte, error) {
	if len(content.GetDigest()) == 0 {
		return content.GetInline(), nil
	}
	data := bytes.NewBuffer(make([]byte, 0, content.GetSize()))
	err := s.store.ReadContent(ctx, callerOf(ctx).scope.Tenant, content, data)
	return data.Bytes(), err
}
