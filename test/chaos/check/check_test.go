package check

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The story of a job that has been through everything, and that of one that could not be repeated.
const (
	retriedStory = "accepted, assigned 1 a, handed_back 1 a, assigned 2 a, uncharged 2 a, assigned 3 b, lost 3 b, " +
		"assigned 4 c, finished 4 c SUCCEEDED, stale 3 b SUCCEEDED"
	onceStory = "accepted, assigned 1 a, lost 1 a, finished 1 a LOST"
)

func log(retried, once string) []Entry {
	entries := []Entry{{Type: "tenant.created"}}
	for i, story := range []string{retried, once} {
		for line := range strings.SplitSeq(story, ", ") {
			entry := Entry{Index: int64(len(entries)), Execution: []string{"retried", "once"}[i]}
			_, _ = fmt.Sscan(line, &entry.Type, &entry.Attempt, &entry.Worker, &entry.State) // Most lines end early.
			if entry.Type == "uncharged" {
				entry.Type, entry.Uncharged = "lost", true
			}
			entry.Type = "execution." + entry.Type
			entries = append(entries, entry)
		}
	}
	return entries
}

func sound() Record {
	right := Result{"SUCCEEDED", "42\n"}
	return Record{
		Jobs: []*Job{
			{Name: "retried", MaxAttempts: 2, Want: right, Answers: []Answer{{"retried", 4, right}, {"retried", 4, right}}},
			{Name: "once", MaxAttempts: 1, Want: right, Answers: []Answer{{"once", 1, Result{State: "LOST"}}}},
		},
		Entries:    log(retriedStory, onceStory),
		MaxRunning: map[string]int32{"": 1},
		Starts:     []Start{{"retried", 2, "a"}, {"retried", 3, "b"}, {"retried", 4, "c"}, {"once", 1, "a"}},
	}
}

func TestASoundRecordPasses(t *testing.T) {
	t.Parallel()
	require.Empty(t, sound().Violations())
}

func TestADoctoredRecordBreaksJustTheClaimsThatItShould(t *testing.T) {
	t.Parallel()
	retell := func(old, replacement string) func(*Record) {
		return func(r *Record) {
			r.Entries = log(strings.Replace(retriedStory, old, replacement, 1), strings.Replace(onceStory, old, replacement, 1))
		}
	}
	start := func(s Start) func(*Record) { return func(r *Record) { r.Starts = append(r.Starts, s) } }
	const ending = "finished 4 c SUCCEEDED"
	for name, c := range map[string]struct {
		doctor func(*Record)
		want   []Claim
	}{
		"a job vanishes":          {func(r *Record) { r.Jobs = append(r.Jobs, &Job{Name: "gone"}) }, []Claim{OneResult}},
		"an answer changes":       {func(r *Record) { r.Jobs[0].Answers[1].Stdout = "43\n" }, []Claim{OneResult}},
		"never finished":          {retell(ending+", ", ""), []Claim{WithinCeiling, OneResult}},
		"finished twice":          {retell(ending, ending+", "+ending), []Claim{OneResult}},
		"recorded otherwise":      {retell(ending, "finished 4 c FAILED"), []Claim{OneResult}},
		"another job's output":    {func(r *Record) { r.Jobs[0].Want.Stdout = "43\n" }, []Claim{RightResult}},
		"the wrong verdict":       {func(r *Record) { r.Jobs[0].Want.State = "FAILED" }, []Claim{RightResult}},
		"a result without a run":  {func(r *Record) { r.Starts = slices.Delete(r.Starts, 2, 3) }, []Claim{RightResult}},
		"LOST with attempts left": {func(r *Record) { r.Jobs[1].MaxAttempts = 2 }, []Claim{LostIsEarned}},
		"LOST through a drain":    {retell("lost 1 a", "uncharged 1 a"), []Claim{LostIsEarned}},
		"a repeat gets a new id":  {func(r *Record) { r.Jobs[0].Answers[1].Execution = "double" }, []Claim{OneExecution}},
		"an unknown execution":    {func(r *Record) { r.Jobs = r.Jobs[:1] }, []Claim{OneExecution}},
		"two jobs, one execution": {func(r *Record) { r.Jobs = append(r.Jobs, r.Jobs[0]) }, []Claim{OneExecution}},
		"the first entry is gone": {func(r *Record) { r.Entries = r.Entries[1:] }, []Claim{Gapless}},
		"a later entry is gone":   {func(r *Record) { r.Entries = slices.Delete(r.Entries, 10, 11) }, []Claim{Gapless}},
		"two attempts at once":    {retell("lost 3 b, ", ""), []Claim{InTurn}},
		"an attempt ends twice":   {retell("uncharged 2 a", "uncharged 2 a, uncharged 2 a"), []Claim{InTurn}},
		"an attempt too many":     {retell("uncharged 2 a", "lost 2 a"), []Claim{WithinBudget}},
		"an unassigned run":       {start(Start{"retried", 5, "c"}), []Claim{Audited}},
		"a run on another worker": {func(r *Record) { r.Starts[0].Worker = "b" }, []Claim{Audited}},
		"run yet handed back":     {start(Start{"retried", 1, "a"}), []Claim{Audited}},
		"an attempt starts twice": {start(Start{"retried", 4, "c"}), []Claim{StartedOnce}},
		"a refused job runs": {func(r *Record) {
			retell(onceStory, "refused, finished 0 a REJECTED")(r)
			r.Jobs = r.Jobs[:1]
		}, []Claim{OneExecution}},
		"a run after a cancel": {retell("assigned 4 c", "cancelled, assigned 4 c"), []Claim{Stopped}},
		"cancelled unasked": {func(r *Record) {
			retell("lost 1 a, finished 1 a LOST", "cancelled, finished 1 a CANCELLED")(r)
			r.Jobs[1].Answers[0].State = "CANCELLED"
		}, []Claim{RightResult}},
		"two run under a ceiling of one": {func(r *Record) {
			r.Entries = slices.Concat(r.Entries[:3], r.Entries[11:], r.Entries[3:11])
			for i := range r.Entries {
				r.Entries[i].Index = int64(i)
			}
		}, []Claim{WithinCeiling}},
		"once runs twice": {func(r *Record) {
			retell("lost 1 a, finished 1 a", "uncharged 1 a, assigned 2 b, lost 2 b, finished 2 b")(r)
			start(Start{"once", 2, "b"})(r)
			r.Jobs[1].Answers[0].Attempt = 2
		}, []Claim{AtMostOnce}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			record := sound()
			c.doctor(&record)
			var broken []Claim
			for _, violation := range record.Violations() {
				broken = append(broken, violation.Claim)
			}
			require.Equal(t, c.want, broken)
		})
	}
}
