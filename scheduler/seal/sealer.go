// Package seal owns the sealing of the audit trail. A sealer checks each new entry, adds it to its
// log's Merkle tree, signs the result, and records the new head in the system log. It believes only
// its keyring, so it signs nothing that whoever controls Postgres wrote or rearranged.
//
// Every scheduler runs one, leading or not. One that sees another at work only checks that the system
// log grows from what it saw before.
package seal

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/signing"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/sealed"
	"github.com/sandq-dev/sandq/internal/store"
)

const (
	// Two of these, which is what a takeover needs, are still under a second.
	interval       = 400 * time.Millisecond
	roundTimeout   = 30 * time.Second
	remindInterval = time.Minute
)

// Config is what a sealer works with.
type Config struct {
	Store  *store.Store
	Keys   *keyring.Keyring
	Logger *slog.Logger
	// MemoryFile keeps the last seal of the system log from one run to the next, by which a sealer
	// notices a database that went back in time meanwhile. It may be empty.
	MemoryFile string
}

// A Sealer seals all of an installation's logs. It is for one goroutine.
type Sealer struct {
	reader    *sealed.Reader
	log       *slog.Logger
	inspector *audit.Inspector
	memory    memory

	// system is the latest seal of the system log that is known to be good, and note is its text.
	system signing.Seal
	note   string
	heads  sealed.Heads
	// begun is set once a round has accepted the system log, and cleared if one refuses it.
	begun bool
	// told is when each complaint was last logged.
	told map[string]time.Time
}

// New prepares a sealer.
func New(config Config) *Sealer {
	return &Sealer{
		reader:    sealed.NewReader(config.Store, config.Keys),
		log:       config.Logger,
		inspector: audit.NewInspector(config.Keys.AuditMAC),
		memory:    memory(config.MemoryFile),
		told:      map[string]time.Time{},
	}
}

// Run seals until ctx ends.
func Run(ctx context.Context, config Config) {
	s := New(config)
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	for {
		if err := s.Seal(ctx); err != nil && ctx.Err() == nil {
			s.complain(slog.LevelWarn, "sealing failed; trying again", "", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
	}
}

// Seal makes rounds until it has caught up, or finds that another sealer is at work. Damage is not
// an error: it is logged and stored, and the logs that have none are sealed all the same.
func (s *Sealer) Seal(ctx context.Context) error {
	for {
		round, cancel := context.WithTimeout(ctx, roundTimeout)
		more, err := s.round(round)
		cancel()
		if errors.Is(err, store.ErrOvertaken) {
			return nil
		}
		if err != nil || !more {
			return err
		}
	}
}

// complain logs a message about a subject at once, and then each minute for as long as it holds.
func (s *Sealer) complain(level slog.Level, message, subject string, attributes ...any) {
	if key := message + subject; time.Since(s.told[key]) >= remindInterval {
		s.told[key] = time.Now()
		s.log.Log(context.Background(), level, message, attributes...)
	}
}
