package fleetv1

// Inline makes content that rides in its message.
func Inline(data []byte) *Content { return &Content{Inline: data, Size: int64(len(data))} }

// Blobs lists those of the job's contents that are stored apart, but for its folders' trees. They
// are what its execution holds, and all that its worker may read.
func (s *Spec) Blobs() (blobs []*Content) {
	add := func(contents ...*Content) {
		for _, content := range contents {
			if len(content.GetDigest()) > 0 {
				blobs = append(blobs, content)
			}
		}
	}
	add(s.GetCode(), s.GetStdin(), s.GetTestCode(), s.GetOutputSchema(), s.GetGrading().GetCases(), s.GetGrading().GetChecker().GetCode())
	for _, file := range s.GetFiles() {
		add(file.GetContent())
	}
	return blobs
}

// Split parts what a listing shows of an outcome from all that the job and its compiler wrote.
// Merged, the two are the outcome again.
func (o *Outcome) Split() (summary, output *Outcome) {
	summary = o.Figures()
	summary.Message = o.GetMessage()
	output = &Outcome{Stdout: o.GetStdout(), Stderr: o.GetStderr(), Files: o.GetFiles(), Cases: o.GetCases(), Shown: o.GetShown()}
	if said := o.GetCompilation().GetOutput(); len(said) > 0 {
		output.Compilation = &Compilation{Output: said}
	}
	return summary, output
}

// Figures keeps of an outcome only the fields that are known to hold nobody's words.
// Those include all that its audit entry states openly, since a check compares the two.
func (o *Outcome) Figures() *Outcome {
	figures := &Outcome{
		State: o.GetState(), ExitCode: o.GetExitCode(), Signal: o.GetSignal(), LimitHit: o.GetLimitHit(), WarmProfile: o.GetWarmProfile(),
		StdoutDroppedBytes: o.GetStdoutDroppedBytes(), StderrDroppedBytes: o.GetStderrDroppedBytes(), FilesTruncated: o.GetFilesTruncated(),
		QueueTime: o.GetQueueTime(), WallTime: o.GetWallTime(), CpuTime: o.GetCpuTime(), PeakMemoryBytes: o.GetPeakMemoryBytes(),
		RuntimeDigest: o.GetRuntimeDigest(), SessionEnded: o.GetSessionEnded(),
	}
	if c := o.GetCompilation(); c != nil {
		figures.Compilation = &Compilation{ExitCode: c.GetExitCode(), WallTime: c.GetWallTime(), CpuTime: c.GetCpuTime(), Cached: c.GetCached()}
	}
	return figures
}
