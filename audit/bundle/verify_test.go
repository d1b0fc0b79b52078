package bundle_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/bundle"
	"github.com/sandq-dev/sandq/audit/signing"
)

var whole = bundle.Header{Claim: bundle.Complete, Content: bundle.AllContent}

func period(start, end int) bundle.Header {
	return bundle.Header{Claim: bundle.Complete, Content: bundle.AllContent, Start: second(start), End: second(end)}
}

// eventful has jobs at 0, 3 and 6. Entry 9 records the erasure of the second, 10 a retention, and 11
// the expiry of the first one's entries.
func eventful(t *testing.T) *log {
	t.Helper()
	l := newLog(t)
	l.job(0, []byte("zero\n"), nil)
	l.job(1, []byte("one\n"), nil)
	l.job(2, []byte{0, 0xff}, []byte("x\n"))
	l.add(uuid.Nil, audit.ContentErased{Executions: []uuid.UUID{execution(1)}})
	l.add(uuid.Nil, audit.RetentionUpdated{ContentDays: 1, EntryDays: 1})
	l.add(uuid.Nil, audit.EntriesExpired{Ranges: []audit.Range{{Start: 0, End: 3}}})
	delete(l.values, l.commit("stdout", []byte("one\n")))
	return l
}

func honest(p pen) {
	p.cite(10)
	p.cite(11)
	p.Omit(3, true)
	p.cite(9)
	p.entries(3, 12)
}

func requireFailure(t *testing.T, file []byte, entry int64, words string) {
	t.Helper()
	_, err := verify(file)
	failure, ok := errors.AsType[*bundle.Failure](err)
	require.True(t, ok, "%v", err)
	require.ErrorContains(t, err, words)
	require.Equal(t, entry, failure.Entry, "%v", err)
}

func TestNoByteOrLineOfABundleCanBeChanged(t *testing.T) {
	t.Parallel()
	file := eventful(t).bundle(whole, honest)
	report, err := verify(file)
	require.NoError(t, err)
	require.Equal(t, []int64{9, 3, 6, 1, 1}, []int64{report.Entries, report.ExpiredEntries, report.Values, report.Files, report.ErasedValues})

	refused := func(changed []byte, how string, where int) {
		_, err := verify(changed)
		require.ErrorAs(t, err, new(*bundle.Failure), "%s %d", how, where)
	}
	// No digest covers the last line, so each of its bytes is tried, and a sample of the others.
	last := bytes.LastIndex(file, []byte(`{"signature"`))
	for i := range file {
		for _, bit := range []byte{1, 2, 32} {
			if i >= last || i%23 == int(bit)%23 {
				changed := bytes.Clone(file)
				changed[i] ^= bit
				refused(changed, "changed byte", i)
			}
		}
	}
	lines := slices.Collect(bytes.Lines(file))
	for i := range lines {
		refused(slices.Concat(slices.Delete(slices.Clone(lines), i, i+1)...), "dropped line", i)
		refused(slices.Concat(slices.Insert(slices.Clone(lines), i, lines[i])...), "repeated line", i)
		refused(slices.Concat(lines[:i]...), "cut at line", i)
	}
	refused(file[:len(file)-1], "cut at byte", len(file)-1)
	refused(append(bytes.Clone(file), '\n'), "added byte", len(file))
}

func TestAChangedBundleNamesItsFirstBadEntryOrTheCause(t *testing.T) {
	t.Parallel()
	file := eventful(t).bundle(whole, honest)
	replaced := func(old, with string) []byte { return bytes.ReplaceAll(file, []byte(old), []byte(with)) }
	requireFailure(t, replaced("SUCCEEDED", "FAILED"), 5, "has been changed")
	requireFailure(t, replaced("job 2", "job 3"), 6, "the code has been changed")
	requireFailure(t, replaced(`"x\n"`, `"y\n"`), 6, `its file "a.csv"`)
	requireFailure(t, replaced(`"claim":"complete"`, `"claim":"selection"`), -1, "changed since it was exported")
	requireFailure(t, replaced("\n", "\r\n"), -1, "Windows line endings")
	requireFailure(t, append([]byte("\ufeff"), file...), -1, "byte order mark")
	requireFailure(t, replaced(`"sandq_bundle":1`, `"sandq_bundle":2`), -1, "version 2")
	requireFailure(t, nil, -1, "not a bundle")

	stranger, err := signing.NewTrust(signing.NewSigner([6]byte{1}, [32]byte{2}).Key())
	require.NoError(t, err)
	_, err = bundle.Verify(bytes.NewReader(file), stranger)
	require.ErrorContains(t, err, "not a trusted key")
}

func TestAServerThatHoldsTheKeyStillCannotLie(t *testing.T) {
	t.Parallel()
	bare := bundle.Header{Claim: bundle.Complete, Content: bundle.NoContent}
	for name, lie := range map[string]struct {
		header bundle.Header
		write  func(pen)
		entry  int64
		words  string
	}{
		"skips the start":       {bare, func(p pen) { p.entries(1, 11) }, 0, "is missing"},
		"skips the middle":      {bare, func(p pen) { p.entries(0, 4); p.entries(5, 11) }, 4, "is missing"},
		"skips the end":         {bare, func(p pen) { p.entries(0, 10) }, 10, "is missing"},
		"starts a period late":  {period(6, 8), func(p pen) { p.entries(6, 9) }, 5, "may be within the period"},
		"ends a period early":   {period(6, 8), func(p pen) { p.entries(5, 8) }, 8, "is missing"},
		"shows none of one":     {period(6, 8), func(pen) {}, -1, "where the period begins"},
		"invents an expiry":     {bare, func(p pen) { p.Omit(3, true) }, 0, "is missing"},
		"stretches an expiry":   {bare, func(p pen) { p.cite(10); p.cite(11); p.Omit(4, true) }, 3, "is missing"},
		"has no retention":      {bare, func(p pen) { p.cite(11) }, 11, "the retention did not allow"},
		"invents an erasure":    {period(5, 6), func(p pen) { p.entries(4, 7) }, 5, "has lost its stdout"},
		"cites the wrong entry": {whole, func(p pen) { p.cite(8) }, 8, "records none"},
		"cites an unsealed one": {whole, func(p pen) { p.Cite(bytes.Replace(p.log.entries[11], []byte(":3}"), []byte(":9}"), 1), nil) }, -1, "not in the sealed log"},
		"withholds a value":     {whole, func(p pen) { p.Entry(p.log.entries[0]) }, 0, "lacks its address"},
		"pads a receipt":        {bundle.Header{Claim: bundle.Receipt, Content: bundle.NoContent, Execution: execution(0)}, func(p pen) { p.entries(0, 4) }, 3, "not about"},
		"stretches an erasure": {period(8, 9), func(p pen) {
			p.cite(9)
			p.entries(7, 8)
			p.Entry(p.log.entries[8])
			p.Removed("stdout")
		}, 8, "has lost its stdout"},
		"cites from a fork": {whole, func(p pen) {
			p.LaterSeal(signer.Seal(signing.Seal{Log: "acme", Head: tlog.Tree{N: 11}}), nil, nil)
		}, -1, "does not extend"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireFailure(t, eventful(t).bundle(lie.header, lie.write), lie.entry, lie.words)
		})
	}
}

func TestAnyPeriodOfAnyContentVerifiesAndIsJSON(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		l := newLog(t)
		value := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.StringOf(rapid.RuneFrom([]rune("a\"\\\n\té€"))), func(s string) []byte { return []byte(s) }))
		for n := range rapid.IntRange(1, 6).Draw(t, "jobs") {
			l.job(n, value.Draw(t, "stdout"), value.Draw(t, "file"))
		}
		size := len(l.entries)
		start := rapid.IntRange(0, size).Draw(t, "start")
		end := rapid.IntRange(start+1, size+1).Draw(t, "end")
		file := l.bundle(period(start, end), func(p pen) { p.entries(max(start-1, 0), min(end+1, size)) })
		report, err := verify(file)
		require.NoError(t, err)
		require.EqualValues(t, min(end, size)-start, report.Entries)
		require.Equal(t, end < size, report.Closed)
		for line := range bytes.Lines(file) {
			require.True(t, json.Valid(line), "%s", line)
		}
	})
}

func TestALongValueIsCutIntoPiecesThatStayText(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	l.job(0, bytes.Repeat([]byte("€"), 50_000), nil)
	file := l.bundle(whole, func(p pen) { p.entries(0, 3) })
	_, err := verify(file)
	require.NoError(t, err)
	require.Equal(t, 50_000, bytes.Count(file, []byte("€")))
	require.Equal(t, 2, bytes.Count(file, []byte("\n{\"text\":")))
}

func BenchmarkVerify(b *testing.B) {
	for _, jobs := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(3*jobs, "-entries"), func(b *testing.B) {
			l := newLog(b)
			for n := range jobs {
				l.job(n, bytes.Repeat([]byte("a line of output\n"), 10), nil)
			}
			file := l.bundle(whole, func(p pen) { p.entries(0, 3*jobs) })
			b.SetBytes(int64(len(file)))
			b.ReportAllocs()
			for b.Loop() {
				_, err := verify(file)
				require.NoError(b, err)
			}
			b.ReportMetric(float64(3*jobs*b.N)/b.Elapsed().Seconds(), "entries/s")
		})
	}
}
