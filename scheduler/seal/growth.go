package seal

import (
	"fmt"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/tree"
	"github.com/sandq-dev/sandq/internal/store"
)

// A growth extends one log's tree in one round, as far as its first bad entry.
type growth struct {
	log       string
	inspector *audit.Inspector
	// from is the head that the system log records.
	from tlog.Tree
	end  int64

	tree   *tree.Tree
	latest time.Time
	fault  error
}

// tail asks for the last sealed entry too. That tells a log that was cut and has grown again, and
// gives the time that the next entry may not be before.
func (g *growth) tail() store.Tail {
	return store.Tail{
		Log:     g.log,
		Tiles:   tree.Edge(g.from.N),
		Entries: audit.Range{Start: max(g.from.N-1, 0), End: g.end},
		Begin:   g.begin,
		Visit: func(row *audit.Row) {
			if g.fault == nil {
				g.fault = g.add(row)
			}
		},
	}
}

func (g *growth) begin(sealedSize int64, tiles tree.Fetch) {
	if sealedSize > g.from.N {
		g.fault = fmt.Errorf("the log has a seal of %d entries, but the system log knows of only %d: the system log was set back", sealedSize, g.from.N)
		return
	}
	g.tree, g.fault = tree.Open(g.from, tiles)
}

func (g *growth) add(row *audit.Row) error {
	if row.Index > g.tree.Size() {
		return g.missing()
	}
	if err := g.inspector.Inspect(g.log, row); err != nil {
		return fmt.Errorf("entry %d %w", row.Index, err)
	}
	if row.Time.Before(g.latest) {
		return fmt.Errorf("entry %d is dated before the one that it follows", row.Index)
	}
	g.latest = row.Time
	leaf := tlog.RecordHash(row.Body)
	if row.Index == g.tree.Size() {
		g.tree.Append(leaf)
		return nil
	}
	sealed, err := g.tree.Subtree(0, row.Index)
	if err == nil && sealed != leaf {
		return fmt.Errorf("entry %d is not the one that was sealed: the log's end was cut off and written anew", row.Index)
	}
	return err
}

func (g *growth) missing() error { return fmt.Errorf("entry %d is missing", g.tree.Size()) }

// finish tells what stopped the growth short, if anything.
func (g *growth) finish() string {
	if g.fault == nil && g.tree.Size() < g.end {
		g.fault = g.missing()
	}
	if g.fault == nil {
		return ""
	}
	return g.fault.Error()
}

func (g *growth) grown() bool { return g.tree != nil && g.tree.Size() > g.from.N }
