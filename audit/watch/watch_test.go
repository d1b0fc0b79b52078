package watch_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/tree"
	"github.com/sandq-dev/sandq/audit/watch"
)

// A past is what a log holds: for each entry, a letter that tells it from another at that place. R
// records the restore that began the epoch "2".
type past string

func (p past) answer(t *testing.T, epoch string, history watch.History) watch.Answer {
	t.Helper()
	grown, err := tree.Open(tlog.Tree{}, nil)
	require.NoError(t, err)
	restores := map[int64][]byte{}
	for i, letter := range p {
		var event audit.Event = audit.Assigned{Worker: string(letter)}
		if letter == 'R' {
			event = audit.LogRestored{Epoch: "2", Explanation: "a disk failed"}
		}
		line, err := audit.Entry{Log: "acme", Index: int64(i), Time: time.Unix(0, 0), Execution: uuid.Nil, Event: event}.Marshal()
		require.NoError(t, err)
		if grown.Append(tlog.RecordHash(line)); letter == 'R' {
			restores[int64(i)] = line
		}
	}
	answer := watch.Answer{Latest: watch.Seen{Log: "acme", Epoch: epoch, Size: grown.Size(), Root: grown.Head().Hash}}
	for _, seen := range history {
		proof, _ := tlog.ProveTree(grown.Size(), seen.Size, grown)
		answer.Proofs = append(answer.Proofs, proof)
	}
	for index, line := range restores {
		proof, err := tlog.ProveRecord(grown.Size(), index, grown)
		require.NoError(t, err)
		answer.Restores = append(answer.Restores, watch.ProvenEntry{Body: line, Proof: proof})
	}
	return answer
}

func watched(t *testing.T, p past) (history watch.History) {
	t.Helper()
	for size := range len(p) {
		var err error
		history, err = history.Judge(p[:size+1].answer(t, "1", history))
		require.NoError(t, err)
	}
	return history
}

func TestWhatContradictsASeenSealRaisesTheAlarm(t *testing.T) {
	t.Parallel()
	history := watched(t, "aaaaaaaa")
	require.LessOrEqual(t, len(history), 4)
	for _, c := range []struct {
		past         past
		epoch, words string
	}{
		{"aaaaaaa", "1", "rolled back from 8 entries to 7"},
		{"aaaaaaab", "1", "not those that were seen"},
		{"aaabbbbbbbb", "1", "not those that were seen"},
		{"aaaaaaaaa", "", "to before the restore"},
		{"aaaaaaaaa", "2", "no entry that explains it"},
		{"aaaaaaaR", "3", "no entry that explains it"},
		{"baaaaaaR", "2", "a restore of the first 7 entries is declared, but"},
	} {
		_, err := history.Judge(c.past.answer(t, c.epoch, history))
		require.ErrorAs(t, err, new(watch.Alarm), c.past)
		require.ErrorContains(t, err, c.words, c.past)
	}
	unproved := past("aaaaaR").answer(t, "2", history)
	unproved.Restores[0].Proof[0][0] ^= 1
	_, err := history.Judge(unproved)
	require.ErrorAs(t, err, new(watch.Alarm))
	_, err = history.Judge(past("aaaaaaaaa").answer(t, "1", nil))
	require.ErrorContains(t, err, "no proof")
}

func TestADeclaredRestoreTellsWhatWasLost(t *testing.T) {
	t.Parallel()
	history := watched(t, "aaaaaaaa")
	_, err := history.Judge(past("aaaaaaRbbb").answer(t, "2", history))
	var restored *watch.Restored
	require.ErrorAs(t, err, &restored)
	require.Equal(t, []int64{6, 8}, []int64{restored.Kept, restored.Seen})
	require.Positive(t, restored.Proved)
	require.Equal(t, "a disk failed", restored.Events[0].Explanation)
	_, err = restored.Accepted.Judge(past("aaaaaaRbbbb").answer(t, "2", restored.Accepted))
	require.NoError(t, err)
}
