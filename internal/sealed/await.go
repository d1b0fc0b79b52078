package sealed

import (
	"context"
	"time"
)

const (
	pollInterval = 40 * time.Millisecond
	// A sealer that is at work makes a new seal of each log in much less.
	patience = 15 * time.Second
)

// Latest opens a log at its latest seal.
func (r *Reader) Latest(ctx context.Context, name string) (*Log, error) {
	status, err := r.Store.SealStatus(ctx, name)
	if err != nil {
		return nil, err
	}
	return r.Open(ctx, name, status.Note)
}

// Current opens a log at a seal that covers all that it has now, and waits for one if need be.
func (r *Reader) Current(ctx context.Context, name string) (*Log, error) {
	var log *Log
	for size, progress := int64(-1), time.Now(); ; {
		status, err := r.Store.SealStatus(ctx, name)
		if err != nil {
			return nil, err
		}
		if log == nil || log.Note != status.Note {
			if log, err = r.Open(ctx, name, status.Note); err != nil {
				return nil, err
			}
			progress = time.Now()
		}
		if size < 0 {
			size = status.LogSize
		}
		switch {
		case status.Fault != "":
			return nil, Damagef("sealing has stopped: %s", status.Fault)
		case status.LogSize < log.Head.N:
			return nil, Damagef("the log is shorter than its seal of %d entries: it was cut or dropped", log.Head.N)
		case log.Head.N >= size:
			return log, nil
		case time.Since(progress) > patience:
			return nil, Damagef("nothing has been sealed for %v, though entries wait: see that a scheduler is running", patience)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}
