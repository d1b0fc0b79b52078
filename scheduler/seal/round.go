package seal

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/signing"
	"github.com/sandq-dev/sandq/audit/tree"
	"github.com/sandq-dev/sandq/internal/sealed"
	"github.com/sandq-dev/sandq/internal/store"
)

const (
	// These bound a round's memory and time. Its logs share the entries evenly, so that one's flood
	// does not delay another's seal.
	roundLogs    = 512
	roundEntries = 1 << 16
	// A log that has stopped is tried again in every round, so only a little of it is read.
	retryEntries = 16
	// The system log lists every head again after this many changes, plus one for each log.
	changesBetweenLists = 1024
)

// round seals some of what is new, and says whether to go on at once.
func (s *Sealer) round(ctx context.Context) (more bool, err error) {
	survey, err := s.reader.Store.SurveySeals(ctx)
	if err != nil {
		return false, err
	}
	faults := map[string]string{}
	if !s.begun || survey.SystemSeal != s.note {
		followed := s.begun
		if err := s.follow(ctx, survey.SystemSeal); err != nil {
			return false, s.stopAll(ctx, survey, err)
		}
		if followed {
			return false, nil
		}
		// Only a sealer that starts or recovers clears this. One that was merely content all along
		// may know less than the one that stopped.
		faults[store.SystemLog] = ""
	}

	growths, more := s.plan(survey, faults)
	if len(growths) > 0 {
		tails := make([]store.Tail, len(growths))
		for i, g := range growths {
			tails[i] = g.tail()
		}
		if err := s.reader.Store.ReadTails(ctx, tails); err != nil {
			return false, err
		}
	}
	sealing, changed := &store.Sealing{After: s.note}, map[string]sealed.Head{}
	for _, g := range growths {
		faults[g.log] = g.finish()
		if g.grown() {
			head := g.tree.Head()
			changed[g.log] = sealed.Head{Size: head.N, Root: head.Hash}
			sealing.Seals = append(sealing.Seals, s.sign(signing.Seal{Log: g.log, Epoch: s.system.Epoch, Head: head}, g.tree))
		}
	}
	if len(changed) == 0 {
		return false, s.commit(ctx, sealing, survey.Faults, faults)
	}
	return more, s.record(ctx, sealing, changed, survey, faults)
}

// plan chooses the logs to extend, and notes what the sizes alone tell of the others.
func (s *Sealer) plan(survey *store.SealSurvey, faults map[string]string) (growths []*growth, more bool) {
	for log, head := range s.heads.Of {
		if _, found := survey.Sizes[log]; !found {
			faults[log] = fmt.Sprintf("the log is gone, though %d of its entries were sealed", head.Size)
		}
	}
	// A map's order is random, so no log waits for ever if there are too many.
	for log, size := range survey.Sizes {
		switch head := s.heads.Of[log]; {
		case size < head.Size:
			faults[log] = fmt.Sprintf("the log has %d entries, though %d were sealed: its end was cut off", size, head.Size)
		case size == head.Size && survey.Faults[log] == "":
		case len(growths) == roundLogs:
			more = true
		default:
			growths = append(growths, &growth{log: log, from: head.Tree(), end: size, inspector: s.inspector})
		}
	}
	for _, g := range growths {
		share := int64(roundEntries / len(growths))
		if survey.Faults[g.log] != "" {
			share = retryEntries
		}
		if g.end-g.from.N > share {
			g.end, more = g.from.N+share, more || survey.Faults[g.log] == ""
		}
	}
	return growths, more
}

func (s *Sealer) sign(seal signing.Seal, grown *tree.Tree) store.NewSeal {
	return store.NewSeal{Log: seal.Log, Size: seal.Head.N, Note: s.reader.Signer.Seal(seal), Tiles: grown.Grown()}
}

// record commits new seals together with the system log's entry for them.
func (s *Sealer) record(ctx context.Context, sealing *store.Sealing, changed map[string]sealed.Head, survey *store.SealSurvey, faults map[string]string) error {
	system, err := tree.Open(s.system.Head, s.reader.Store.Tiles(ctx, store.SystemLog))
	if err != nil {
		return s.stopAll(ctx, survey, err)
	}
	event := sealed.LogsSealed{Heads: changed}
	if s.heads.Size == 0 || s.heads.Changes > changesBetweenLists+len(s.heads.Of) {
		event = sealed.LogsSealed{Complete: true, Heads: map[string]sealed.Head{}}
		maps.Copy(event.Heads, s.heads.Of)
		maps.Copy(event.Heads, changed)
	}
	seal, note, err := s.appendSystem(sealing, system, s.system.Epoch, event)
	if err == nil {
		err = s.commit(ctx, sealing, survey.Faults, faults)
	}
	if err != nil {
		return err
	}
	s.heads.Apply(sealing.SystemEntry.Index, event)
	s.accept(seal, note)
	return nil
}

// appendSystem adds to a sealing the system log's next entry, and its seal.
func (s *Sealer) appendSystem(sealing *store.Sealing, system *tree.Tree, epoch string, event sealed.LogsSealed) (signing.Seal, string, error) {
	entry := audit.Entry{Log: store.SystemLog, Index: system.Size(), Time: time.Now(), Event: event}
	line, err := entry.Marshal()
	if err != nil {
		return signing.Seal{}, "", err
	}
	system.Append(tlog.RecordHash(line))
	seal := signing.Seal{Log: store.SystemLog, Epoch: epoch, Head: system.Head()}
	signed := s.sign(seal, system)
	sealing.SystemEntry, sealing.Complete = audit.Row{Index: entry.Index, Body: line}, event.Complete
	sealing.Seals = append(sealing.Seals, signed)
	return seal, signed.Note, nil
}

// commit stores a sealing with those of the faults found that are news. It logs them only then,
// since what is read while another sealer commits can look like damage.
func (s *Sealer) commit(ctx context.Context, sealing *store.Sealing, stored, found map[string]string) error {
	sealing.Faults = maps.Clone(found)
	maps.DeleteFunc(sealing.Faults, func(log, fault string) bool { return stored[log] == fault })
	if len(sealing.Seals)+len(sealing.Faults) > 0 {
		if err := s.reader.Store.CommitSealing(ctx, sealing); err != nil {
			return err
		}
	}
	for log, fault := range found {
		if fault != "" {
			s.complain(slog.LevelError, "SEALING HAS STOPPED; see docs/proofs.md", log, "log", log, "why", fault)
		} else if stored[log] != "" {
			s.log.Warn("sealing has resumed", "log", log)
			clear(s.told)
		}
	}
	return nil
}
