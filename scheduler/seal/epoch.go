package seal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/tree"
	"github.com/sandq-dev/sandq/internal/sealed"
	"github.com/sandq-dev/sandq/internal/store"
)

const (
	// An epoch is a time and not a count, since a count is restored with the database.
	epochLayout    = "20060102T150405.000Z"
	maxReasonBytes = 1000
)

// NewEpoch declares that the database was restored from a backup. It says so in every tenant's log,
// and starts a new system log from those of their seals that are genuine. Every sealer takes that
// up in place of what it remembers.
func (s *Sealer) NewEpoch(ctx context.Context, reason string) (epoch string, err error) {
	if reason = strings.TrimSpace(reason); reason == "" || len(reason) > maxReasonBytes || !utf8.ValidString(reason) {
		return "", fmt.Errorf("--reason: say what was restored and why, in up to %d bytes of UTF-8", maxReasonBytes)
	}
	for {
		restored := audit.LogRestored{Epoch: time.Now().UTC().Format(epochLayout), Explanation: reason}
		if err := s.beginEpoch(ctx, restored); !errors.Is(err, store.ErrOvertaken) {
			return restored.Epoch, err
		}
	}
}

func (s *Sealer) beginEpoch(ctx context.Context, restored audit.LogRestored) error {
	notes, err := s.reader.Store.Seals(ctx)
	if err != nil {
		return err
	}
	survey, err := s.reader.Store.SurveySeals(ctx)
	if err != nil {
		return err
	}
	chain, err := s.reader.Chain(ctx)
	if err != nil {
		return err
	}
	if chain.Stale {
		return store.ErrStaleKeyring
	}
	if last, err := chain.OpenSeal(store.SystemLog, notes[store.SystemLog]); err == nil && last.Epoch >= restored.Epoch {
		return fmt.Errorf("this machine's clock is not past the last epoch, %s: set it right", last.Epoch)
	}
	event := sealed.LogsSealed{Complete: true, Heads: map[string]sealed.Head{}}
	for log := range survey.Sizes {
		// A log with no genuine seal is sealed from its start, which takes every entry's MAC.
		if seal, err := chain.OpenSeal(log, notes[log]); err == nil && seal.Head.N > 0 {
			event.Heads[log] = sealed.Head{Size: seal.Head.N, Root: seal.Head.Hash}
		}
	}
	sealing := &store.Sealing{After: notes[store.SystemLog], Restored: &restored, RestoredLogs: slices.Collect(maps.Keys(survey.Sizes))}
	system, err := tree.Open(tlog.Tree{}, nil)
	if err != nil {
		return err
	}
	if _, _, err := s.appendSystem(sealing, system, restored.Epoch, event); err != nil {
		return err
	}
	return s.reader.Store.CommitSealing(ctx, sealing)
}
