// Package proof owns what a gateway proves of a tenant's log: it writes bundles, answers watchers,
// and checks all that is stored against the seals.
package proof

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/bundle"
	"github.com/sandq-dev/sandq/internal/sealed"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// gaps finds the entries that account for what a log lacks. The database only points at them: it is
// the entry, once authenticated, that has to name what is gone.
type gaps struct {
	reader    *sealed.Reader
	log       string
	inspector *audit.Inspector
	// cite is told of each entry that known takes in.
	cite  func(context.Context, *store.AuditRecord) error
	known bundle.Removals

	// expiries are in order, and come from the entries before unread.
	expiries []expiry
	unread   int64
	// settings are those of the retention, in order, from the entries before settingsEnd.
	settings    []*store.AuditRecord
	settingsEnd int64
	// setting is the one that known has.
	setting *store.AuditRecord
}

type expiry struct {
	audit.Range
	entry int64
}

func newGaps(reader *sealed.Reader, log string, cite func(context.Context, *store.AuditRecord) error) *gaps {
	return &gaps{reader: reader, log: log, inspector: audit.NewInspector(reader.Keys.AuditMAC), cite: cite}
}

func (g *gaps) inspect(r *store.AuditRecord) error {
	return g.inspector.Inspect(g.log, &audit.Row{Index: r.Index, Time: r.Time, Type: []byte(r.Type), Execution: r.Execution, Body: r.Body, MAC: r.MAC})
}

// first gives the first record of a query, or nil.
func first(ctx context.Context, db *store.Store, log string, q store.AuditQuery) (*store.AuditRecord, error) {
	for record, err := range db.AuditRecords(ctx, log, q) {
		return record, err
	}
	return nil, nil
}

func (g *gaps) learn(ctx context.Context, index int64) error {
	record, err := first(ctx, g.reader.Store, g.log, store.AuditQuery{From: index, To: index + 1})
	if record != nil && record.Type != (audit.ContentErased{}).Type() {
		err = g.learnRetention(ctx, index)
	}
	if record == nil || err != nil {
		return err
	}
	return g.take(ctx, record)
}

func (g *gaps) take(ctx context.Context, record *store.AuditRecord) error {
	if genuine := g.inspect(record) == nil; genuine && g.known.Cite(record.Body) {
		return g.cite(ctx, record)
	}
	return nil
}

// learnRetention takes in the setting that was in force at an entry.
func (g *gaps) learnRetention(ctx context.Context, index int64) error {
	if index > g.settingsEnd {
		filter := &sandqv1.AuditFilter{Types: []string{audit.RetentionUpdated{}.Type()}}
		for record, err := range g.reader.Store.AuditRecords(ctx, g.log, store.AuditQuery{Filter: filter, From: g.settingsEnd, To: index}) {
			if err != nil {
				return err
			}
			g.settings = append(g.settings, record)
		}
		g.settingsEnd = index
	}
	i, _ := slices.BinarySearchFunc(g.settings, index, func(r *store.AuditRecord, index int64) int { return cmp.Compare(r.Index, index) })
	if i == 0 || g.settings[i-1] == g.setting {
		return nil
	}
	g.setting = g.settings[i-1]
	return g.take(ctx, g.setting)
}

// removed tells whether the log accounts for a value that is gone.
func (g *gaps) removed(ctx context.Context, entry audit.Header, member store.Member) (bool, error) {
	if _, found := g.known.Value(entry, member.Name, member.Commitment); found {
		return true, nil
	}
	execution := uuid.Nil
	if bundle.OfExecution(entry, member.Name) {
		execution = entry.Execution
	}
	index, err := g.reader.Store.RemovalEntry(ctx, member.Commitment, execution)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	if err == nil {
		err = g.learn(ctx, index)
	}
	_, found := g.known.Value(entry, member.Name, member.Commitment)
	return found, err
}

// expired tells how far from an index on the log accounts for entries as expired, which may be not at all.
func (g *gaps) expired(ctx context.Context, index int64) (end int64, err error) {
	if end, found := g.known.Expired(index); found {
		return end, nil
	}
	i, found := slices.BinarySearchFunc(g.expiries, index, expiry.Place)
	if !found {
		if err := g.readExpiries(ctx); err != nil {
			return index, err
		}
		if i, found = slices.BinarySearchFunc(g.expiries, index, expiry.Place); !found {
			return index, nil
		}
	}
	err = g.learn(ctx, g.expiries[i].entry)
	end, _ = g.known.Expired(index)
	return max(end, index), err
}

// nextExpired gives the first index after one, and before end, at which known expired entries begin.
func (g *gaps) nextExpired(index, end int64) int64 {
	if i, _ := slices.BinarySearchFunc(g.expiries, index+1, expiry.Place); i < len(g.expiries) {
		return min(max(g.expiries[i].Start, index+1), end)
	}
	return end
}

// readExpiries keeps 24 bytes for each range, and not the entries.
func (g *gaps) readExpiries(ctx context.Context) error {
	filter, before := &sandqv1.AuditFilter{Types: []string{audit.EntriesExpired{}.Type()}}, len(g.expiries)
	for record, err := range g.reader.Store.AuditRecords(ctx, g.log, store.AuditQuery{Filter: filter, From: g.unread, To: store.LogEnd}) {
		if err != nil {
			return err
		}
		var event audit.EntriesExpired
		if g.unread = record.Index + 1; g.inspect(record) == nil && json.Unmarshal(record.Body, &event) == nil {
			for _, r := range event.Ranges {
				g.expiries = append(g.expiries, expiry{r, record.Index})
			}
		}
	}
	if len(g.expiries) > before {
		slices.SortFunc(g.expiries, func(a, b expiry) int { return cmp.Compare(a.Start, b.Start) })
	}
	return nil
}

// walk cuts a run of missing entries into those that have expired and those that have not.
func (g *gaps) walk(ctx context.Context, missing audit.Range, visit func(part audit.Range, expired bool)) error {
	for start := missing.Start; start < missing.End; {
		end, err := g.expired(ctx, start)
		if err != nil {
			return err
		}
		part := audit.Range{Start: start, End: min(end, missing.End)}
		if end == start {
			part.End = g.nextExpired(start, missing.End)
		}
		visit(part, end > start)
		start = part.End
	}
	return nil
}
