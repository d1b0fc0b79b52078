package sealed

import (
	"context"
	"encoding/json"
	"maps"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/internal/store"
)

// A Head is a log's size and root, as the system log records them.
type Head struct {
	Size int64     `json:"size"`
	Root tlog.Hash `json:"root"`
}

// Tree is the head as package tlog has it.
func (h Head) Tree() tlog.Tree { return tlog.Tree{N: h.Size, Hash: h.Root} }

// LogsSealed is the one event of the system log.
type LogsSealed struct {
	// Complete says that it has every log's head, and not only those that have changed.
	Complete bool            `json:"complete"`
	Heads    map[string]Head `json:"heads"`
}

// Type implements audit.Event.
func (LogsSealed) Type() string { return "logs.sealed" }

// Heads are those of all logs, as of some size of the system log. The zero value is for none of it.
type Heads struct {
	Of map[string]Head
	// Size is how much of the system log they follow from.
	Size int64
	// Changes counts the heads that it has recorded since it last listed them all.
	Changes int
}

// Apply takes in the system log's entry at an index.
func (h *Heads) Apply(index int64, event LogsSealed) {
	h.Size, h.Changes = index+1, h.Changes+len(event.Heads)
	if event.Complete {
		h.Of, h.Changes = map[string]Head{}, 0
	}
	maps.Copy(h.Of, event.Heads)
}

// Replay brings heads up to a seal of the system log, which must extend what they follow from.
func (r *Reader) Replay(ctx context.Context, system *Log, heads *Heads) error {
	rows, err := r.Store.SystemEntries(ctx, audit.Range{Start: heads.Size, End: system.Head.N})
	if err != nil {
		return err
	}
	for _, row := range rows {
		leaf, err := system.Tree.Subtree(0, row.Index)
		if err != nil {
			return err
		}
		var event LogsSealed
		if tlog.RecordHash(row.Body) != leaf || json.Unmarshal(row.Body, &event) != nil {
			return Damagef("entry %d is not the one that was sealed", row.Index)
		}
		if !event.Complete && row.Index != heads.Size {
			return Damagef("entry %d is missing", row.Index-1)
		}
		heads.Apply(row.Index, event)
	}
	if heads.Size != system.Head.N {
		return Damagef("entry %d is missing", system.Head.N-1)
	}
	return nil
}

// RecordedHead gives the head that the system log has for a log.
func (r *Reader) RecordedHead(ctx context.Context, name string) (tlog.Tree, error) {
	// A sealer that lists every head deletes the entries that an older seal needs, so damage counts
	// only if it is found twice.
	var heads Heads
	var err error
	for range 2 {
		var system *Log
		if system, err = r.Latest(ctx, store.SystemLog); err == nil {
			heads = Heads{}
			err = r.Replay(ctx, system, &heads)
		}
		if err == nil {
			return heads.Of[name].Tree(), nil
		}
	}
	return tlog.Tree{}, err
}
