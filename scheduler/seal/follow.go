package seal

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/sandq-dev/sandq/audit/signing"
	"github.com/sandq-dev/sandq/internal/sealed"
	"github.com/sandq-dev/sandq/internal/store"
)

const wentBack = sealed.Damage("it does not follow from the seal that this scheduler saw last: the database has gone back in time")

// follow takes up a seal of the system log that this sealer did not just make.
func (s *Sealer) follow(ctx context.Context, note string) error {
	system, err := s.reader.Open(ctx, store.SystemLog, note)
	if err != nil {
		return err
	}
	if system.Chain.Stale {
		s.complain(slog.LevelWarn, "the signing key has been rotated: give this scheduler the new keyring, and restart it", "")
	}
	if s.note == "" {
		s.recall(system.Chain)
	}
	switch {
	case system.Epoch < s.system.Epoch:
		return wentBack
	case system.Epoch > s.system.Epoch:
		s.heads = sealed.Heads{}
	default:
		if extends, err := system.Tree.Extends(s.system.Head); err != nil {
			return err
		} else if !extends {
			return wentBack
		}
	}
	if err := s.reader.Replay(ctx, system, &s.heads); err != nil {
		s.heads = sealed.Heads{}
		return err
	}
	s.accept(system.Seal, note)
	return nil
}

// stopAll reports damage to the system log, without which no head can be trusted.
func (s *Sealer) stopAll(ctx context.Context, survey *store.SealSurvey, cause error) error {
	if !sealed.IsDamage(cause) {
		return cause
	}
	s.begun = false
	fault := "the system log cannot be trusted: " + cause.Error() + ". After a restore from backup, the operator runs `sandq new-epoch`"
	return s.commit(ctx, &store.Sealing{After: survey.SystemSeal}, survey.Faults, map[string]string{store.SystemLog: fault})
}

func (s *Sealer) accept(seal signing.Seal, note string) {
	if note != s.note {
		if err := s.memory.write(note); err != nil {
			s.complain(slog.LevelWarn, "the last seal cannot be kept, so a restore while this scheduler is down will go unnoticed; set --last-seal", "", "error", err)
		}
	}
	s.system, s.note, s.begun = seal, note, true
}

func (s *Sealer) recall(chain sealed.Chain) {
	note, err := s.memory.read()
	if err == nil {
		s.system, err = chain.OpenSeal(store.SystemLog, note)
	}
	if err != nil {
		s.complain(slog.LevelWarn, "ignoring the file with the last seal", "", "file", s.memory, "error", err)
	}
}

// A memory is the path of the file that keeps a seal, or empty.
type memory string

func (m memory) read() (string, error) {
	note, err := os.ReadFile(string(m))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(note), err
}

// write does not sync. A seal that is lost in a crash only leaves the sealer knowing less.
func (m memory) write(note string) error {
	if m == "" {
		return nil
	}
	// Schedulers on one machine may share the file.
	draft, err := os.CreateTemp(filepath.Dir(string(m)), ".last-seal-")
	if err != nil {
		return err
	}
	_, err = draft.WriteString(note)
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), string(m))
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}
