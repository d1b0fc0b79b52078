package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/audit/bundle"
	"github.com/sandq-dev/sandq/audit/signing"
	"github.com/sandq-dev/sandq/audit/watch"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type watcher struct {
	*session
	trust signing.Trust
	// path is the file that keeps the history.
	path        string
	bundle      string
	acceptEpoch string
	// told is the last seal reported, so that a quiet log makes no noise.
	told watch.Seen
}

func auditWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch FILE --key KEY", Short: "Keep the latest seal in FILE, and raise the alarm if the log ever contradicts it", Args: arguments(1),
		Long: "Keep the latest seal in FILE, and check that each new one extends it. Run this on a machine that the\n" +
			"operator does not control. It exits with 2 on a rollback, a rewrite or a stop to sealing, and with 3 on a\n" +
			"restore from backup that the operator has declared. FILE is then left as it was.",
	}
	var w watcher
	readTrust, flags := trustFlag(cmd), cmd.Flags()
	every := flags.Duration("every", time.Minute, "how often to look")
	once := flags.Bool("once", false, "look once and exit, as from cron")
	flags.StringVar(&w.acceptEpoch, "accept-epoch", "", "go on after the declared restore that began this `EPOCH`")
	flags.StringVar(&w.bundle, "bundle", "", "also check that the bundle in this `FILE` is of the log being watched")
	return connected(cmd, func(ctx context.Context, s *session, args []string) (err error) {
		if *every <= 0 {
			return errors.New("--every: give a time such as 30s")
		}
		if w.trust, err = readTrust(); err != nil {
			return err
		}
		if w.session, w.path = s, args[0]; w.path == "" || w.path == "-" {
			return errors.New("name a file for the seals to be kept in")
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		for {
			err := w.tell(w.look(ctx))
			switch {
			case ctx.Err() != nil:
				return interrupted
			case !*once && status.Code(err) == codes.Unavailable:
				s.note("the log is not being watched: %s", describe(err))
			case *once || err != nil:
				return err
			}
			select {
			case <-ctx.Done():
				return interrupted
			case <-time.After(*every):
			}
		}
	})
}

func (w *watcher) look(ctx context.Context) error {
	history, err := w.load()
	if err != nil {
		return err
	}
	exported, err := w.bundleSeal()
	if err != nil {
		return err
	}
	request := &sandqv1.GetAuditSealRequest{Restores: len(history) > 0}
	for _, seen := range slices.Concat(history, exported) {
		request.KnownSizes = append(request.KnownSizes, seen.Size)
	}
	reply, err := w.API().GetAuditSeal(ctx, request)
	if err != nil {
		return err
	}
	answer, err := w.read(reply, len(history) > 0)
	if err != nil {
		return err
	}
	next, err := history.Judge(answer)
	if restore, ok := errors.AsType[*watch.Restored](err); ok && answer.Latest.Epoch == w.acceptEpoch {
		next, err = restore.Accepted, nil
	}
	if trouble := sealTrouble(reply); err == nil && trouble != "" {
		return watch.Alarm(trouble)
	}
	if err == nil && exported != nil && (len(answer.Proofs) <= len(history) || !answer.Latest.Extends(exported[0], answer.Proofs[len(history)])) {
		err = watch.Alarm("the log does not extend the seal of the bundle " + w.bundle + ": the two tell different histories")
	}
	if alarm, ok := errors.AsType[watch.Alarm](err); ok {
		return fmt.Errorf("%w.\nKeep %s. It is evidence, together with this seal that the server now gives:\n%s", alarm, w.path, reply.Seal)
	}
	if err != nil || answer.Latest == w.told {
		return err
	}
	return w.keep(next, history)
}

func (w *watcher) read(reply *sandqv1.AuditSeal, seenBefore bool) (answer watch.Answer, err error) {
	switch trouble := sealTrouble(reply); {
	case reply.Seal != "":
	case trouble != "":
		return answer, watch.Alarm(trouble)
	case seenBefore:
		return answer, watch.Alarm("the log had a seal, and now has none: it was dropped or rolled back")
	default:
		return answer, errors.New("the log has no seal yet: see that a scheduler is running")
	}
	if answer.Latest, err = watch.Open(w.trust.Follow(reply.Handovers), reply.Seal); err != nil {
		return answer, watch.Alarm("the server's seal cannot be trusted: " + err.Error())
	}
	for _, proof := range reply.Consistency {
		answer.Proofs = append(answer.Proofs, hashesOf(proof))
	}
	for _, entry := range reply.Restores {
		answer.Restores = append(answer.Restores, watch.ProvenEntry{Body: []byte(entry.Body), Proof: hashesOf(entry.Inclusion)})
	}
	return answer, nil
}

func hashesOf(proof *sandqv1.AuditProof) []tlog.Hash {
	hashes := make([]tlog.Hash, len(proof.GetHashes()))
	for i, hash := range proof.GetHashes() {
		copy(hashes[i][:], hash)
	}
	return hashes
}

// bundleSeal gives the seal of --bundle, if there is one.
func (w *watcher) bundleSeal() ([]watch.Seen, error) {
	if w.bundle == "" {
		return nil, nil
	}
	file, err := os.Open(w.bundle)
	if err != nil {
		return nil, fmt.Errorf("--bundle: %w", err)
	}
	defer file.Close()
	header, err := bundle.ReadHeader(file)
	if err != nil {
		return nil, fmt.Errorf("--bundle: %w", err)
	}
	seen, err := watch.Open(w.trust.Follow(header.Handovers), header.Seal)
	if err != nil {
		return nil, fmt.Errorf("--bundle: its seal cannot be trusted: %w", err)
	}
	return []watch.Seen{seen}, nil
}

func (w *watcher) load() (history watch.History, err error) {
	text, err := os.ReadFile(w.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &history) != nil || len(history) == 0 {
		return nil, fmt.Errorf("%s is not a file that watch wrote; name that one, or one that does not exist yet", w.path)
	}
	return history, nil
}
