//go:build linux

package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/keyring"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const trailTenant = "acme"

// A trail is a log, with a model of what it should answer. No indexer runs but the test's.
type trail struct {
	*Store
	t     *testing.T
	lease *Lease
	jobs  map[uuid.UUID]*modelJob
}

type modelJob struct {
	*Submission
	code  string
	state sandqv1.State
}

func newTrail(t *testing.T) *trail {
	t.Helper()
	ctx, url := t.Context(), postgrestest.Database(t)
	require.NoError(t, Migrate(ctx, url))
	db, err := Open(ctx, url, keyring.New())
	require.NoError(t, err)
	t.Cleanup(db.Close)
	_, err = db.CreateOperator(ctx, &sandqv1.Tenant{Name: trailTenant, Quota: &sandqv1.Quota{QueuedJobs: 1 << 20, StoredBytes: 1 << 30}})
	require.NoError(t, err)
	lease, err := db.AcquireLease(ctx, "test", time.Hour)
	require.NoError(t, err)
	return &trail{db, t, lease, map[uuid.UUID]*modelJob{}}
}

func (l *trail) accept(n int) (jobs []*modelJob) {
	random := rand.New(rand.NewPCG(1, uint64(len(l.jobs))))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	for range n {
		code := fmt.Sprintf("%s(%d)%s", pick("print", "Print", "100%_\\", "é\x00\xff"), random.IntN(700), pick("", ";", "\n"))
		job := &modelJob{code: code, Submission: &Submission{
			ID: NewID(), By: Actor{Tenant: trailTenant, Principal: pick("ci", "bot", "admin")}, Language: pick("python", "bash"),
			EndUser: fmt.Sprint("u", random.IntN(40)), Labels: map[string]string{pick("a", "b"): pick("1", "2", "")},
			Spec: &fleetv1.Spec{Code: &fleetv1.Content{Inline: []byte(code), Size: int64(len(code))}},
		}}
		jobs, l.jobs[job.ID] = append(jobs, job), job
	}
	require.NoError(l.t, l.Accept(l.t.Context(), column(jobs, func(j *modelJob) *Submission { return j.Submission })))
	return jobs
}

func (l *trail) end(jobs []*modelJob) {
	endings := make([]*Ending, len(jobs))
	for i, job := range jobs {
		job.state = []sandqv1.State{sandqv1.State_CANCELLED, sandqv1.State_REJECTED, sandqv1.State_REJECTED}[i%3]
		endings[i] = &Ending{ID: job.ID, Tenant: trailTenant, Outcome: fleetv1.Unrun(job.state, "")}
	}
	require.NoError(l.t, l.lease.Commit(l.t.Context(), &Step{Endings: endings}))
}

func (l *trail) erase(jobs ...*modelJob) {
	ctx := l.t.Context()
	require.NoError(l.t, l.transact(ctx, func(t *tx) error {
		return t.removeContent(ctx, trailTenant, column(jobs, func(j *modelJob) uuid.UUID { return j.ID }), NewID())
	}))
	for _, job := range jobs {
		job.code, job.EndUser, job.Labels = "", "", nil
	}
}

func (l *trail) index() {
	for {
		backlog, err := l.IndexBacklog(l.t.Context())
		require.NoError(l.t, err)
		if len(backlog.Tasks) == 0 {
			return
		}
		require.NoError(l.t, l.IndexBlock(l.t.Context(), backlog.Tasks[0]))
	}
}

func (l *trail) read(t require.TestingT, q AuditQuery) (records []*AuditRecord) {
	for record, err := range l.AuditRecords(l.t.Context(), trailTenant, q) {
		require.NoError(t, err)
		records = append(records, record)
	}
	return records
}

func (l *trail) candidates(f *sandqv1.AuditFilter) (count int) {
	_, size, err := l.AuditRange(l.t.Context(), trailTenant, nil)
	require.NoError(l.t, err)
	require.NoError(l.t, l.eachCandidate(l.t.Context(), entrySpan{tenant: trailTenant, to: size}, newMatcher(f), func(indexes []int64) error {
		count += len(indexes)
		return nil
	}))
	return count
}

func hashOf(code string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(code))) }

func (l *trail) drawFilter(t *rapid.T, all []*AuditRecord) *sandqv1.AuditFilter {
	f := &sandqv1.AuditFilter{}
	record := func(name string) *AuditRecord { return all[rapid.IntRange(3, len(all)-1).Draw(t, name)] }
	job := l.jobs[record("like").Execution]
	for _, field := range rapid.SliceOfN(rapid.IntRange(0, 9), 1, 3).Draw(t, "fields") {
		[]func(){
			func() { f.Principal = job.By.Principal },
			func() { f.Language = job.Language },
			func() { f.EndUser = job.EndUser },
			func() { f.Labels = job.Labels },
			func() { f.States = []sandqv1.State{sandqv1.State_CANCELLED, sandqv1.State_LOST} },
			func() { f.Types = []string{"execution.finished", "key.created"} },
			func() { f.CodeSha256 = hashOf(job.code) },
			func() { f.CodeContains = job.code[rapid.IntRange(0, len(job.code)).Draw(t, "cut"):] },
			func() {
				f.StartTime = timestamppb.New(record("start").Time.Add(time.Duration(rapid.IntRange(-1, 1).Draw(t, "ns"))))
			},
			func() {
				f.EndTime = timestamppb.New(record("end").Time.Add(time.Duration(rapid.IntRange(-1, 1).Draw(t, "ns"))))
			},
		}[field]()
	}
	return f
}

func (l *trail) matches(f *sandqv1.AuditFilter, r *AuditRecord) bool {
	job := l.jobs[r.Execution]
	if job == nil {
		job = &modelJob{Submission: &Submission{}}
	}
	for name, value := range f.Labels {
		if has, found := job.Labels[name]; !found || has != value {
			return false
		}
	}
	is := func(asked, value string) bool { return asked == "" || asked == value }
	return is(f.Principal, job.By.Principal) && is(f.Language, job.Language) && is(f.EndUser, job.EndUser) &&
		(f.States == nil || slices.Contains(f.States, job.state)) && (f.Types == nil || slices.Contains(f.Types, r.Type)) &&
		(f.CodeSha256 == "" || job.code != "" && f.CodeSha256 == hashOf(job.code)) && strings.Contains(job.code, f.CodeContains) &&
		(f.StartTime == nil || !r.Time.Before(f.StartTime.AsTime())) && (f.EndTime == nil || r.Time.Before(f.EndTime.AsTime()))
}

// requireAnswers draws its own few examples, since a query of a whole log is too slow for rapid's hundred.
func (l *trail) requireAnswers(firstSeed int) {
	t, all := l.t, l.read(l.t, AuditQuery{To: LogEnd})
	filters := rapid.Custom(func(t *rapid.T) *sandqv1.AuditFilter { return l.drawFilter(t, all) })
	for seed := firstSeed; seed < firstSeed+8; seed++ {
		f := filters.Example(seed)
		want, submitted := []int64{}, int64(0)
		for _, r := range all {
			if l.matches(f, r) {
				want = append(want, r.Index)
				if r.isSubmission() {
					submitted++
				}
			}
		}
		if seed%2 == 0 {
			slices.Reverse(want)
		}
		got := l.read(t, AuditQuery{Filter: f, To: LogEnd, NewestFirst: seed%2 == 0})
		require.True(t, slices.Equal(want, column(got, func(r *AuditRecord) int64 { return r.Index })), "%d, not %d, for %q", len(got), len(want), f)
		if f.Types == nil {
			totals, err := l.AuditTotals(t.Context(), trailTenant, f)
			require.NoError(t, err)
			for _, total := range totals {
				submitted -= total.GetExecutions()
			}
			require.Zero(t, submitted, "%q", f)
		}
	}
}

func TestAnswersDoNotDependOnHowFarTheIndexHasCome(t *testing.T) {
	t.Parallel()
	l := newTrail(t)
	first := l.accept(900)
	l.end(first[:300])
	l.requireAnswers(0)
	l.index()
	// These end after their first entries were indexed, and in another block.
	second := l.accept(1500)
	l.end(second)
	l.end(first[300:])
	l.requireAnswers(100)
	l.index()
	l.requireAnswers(200)
	require.NoError(t, l.CheckSearch(t.Context(), trailTenant))
	require.Zero(t, l.candidates(&sandqv1.AuditFilter{States: []sandqv1.State{sandqv1.State_LOST}}))
	require.Less(t, l.candidates(&sandqv1.AuditFilter{CodeContains: "print(123)"}), 20)

	l.erase(first[:400]...)
	l.requireAnswers(300)
}

func TestAnswersHoldWhileSeveralGatewaysIndexALogThatChanges(t *testing.T) {
	t.Parallel()
	l := newTrail(t)
	for range 2 {
		jobs := l.accept(1100)
		var gateways errgroup.Group
		for range 3 {
			gateways.Go(func() error {
				backlog, err := l.IndexBacklog(t.Context())
				for _, task := range backlog.Tasks {
					err = errors.Join(err, l.IndexBlock(t.Context(), task))
				}
				return err
			})
		}
		l.end(jobs)
		l.erase(jobs[:50]...)
		require.NoError(t, gateways.Wait())
		require.NoError(t, l.CheckSearch(t.Context(), trailTenant))
	}
	l.requireAnswers(0)
}

func TestTextOfAnyLengthIsFoundThroughTheIndex(t *testing.T) {
	t.Parallel()
	l := newTrail(t)
	jobs := l.accept(indexStep)
	l.index()
	for end := range len(jobs[0].code) {
		text := jobs[0].code[:end+1]
		without := func(job *modelJob) bool { return !strings.Contains(job.code, text) }
		found := l.read(t, AuditQuery{Filter: &sandqv1.AuditFilter{CodeContains: text}, To: LogEnd})
		require.Len(t, found, len(slices.DeleteFunc(slices.Clone(jobs), without)), "%q", text)
	}
}

// acceptBlob stores a job whose code is a blob of many different words, and then ending.
func (l *trail) acceptBlob(size int, ending string) {
	var code []byte
	for random := rand.New(rand.NewPCG(2, uint64(len(l.jobs)))); len(code) < size; {
		code = fmt.Appendf(code, "%x ", random.Uint32())
	}
	blob := PackBlob(append(code, ending...))
	job := &modelJob{Submission: &Submission{
		ID: NewID(), By: Actor{Tenant: trailTenant, Principal: "ci"}, Spec: &fleetv1.Spec{Code: blob.Content}, Blobs: []*PackedBlob{blob},
	}}
	l.jobs[job.ID] = job
	require.NoError(l.t, l.Accept(l.t.Context(), []*Submission{job.Submission}))
}

func TestASearchReadsNeitherEveryBlobNorEveryEntryForShortText(t *testing.T) {
	t.Parallel()
	l := newTrail(t)
	requireFound := func(want int, texts ...string) {
		for _, text := range texts {
			require.Len(t, l.read(t, AuditQuery{Filter: &sandqv1.AuditFilter{CodeContains: text}, To: LogEnd}), want, text)
		}
	}
	l.acceptBlob(20_000, "")
	l.acceptBlob(20_000, "# payroll@")
	l.accept(indexStep)
	l.index()
	requireFound(1, "# payroll@", "@", "l@", "ll@", "roll@")
	require.Equal(t, 1, l.candidates(&sandqv1.AuditFilter{CodeContains: "payroll"}))
	for _, absent := range []string{"~", "rm", "ssh", "eval", "os.system("} {
		require.Zero(t, l.candidates(&sandqv1.AuditFilter{CodeContains: absent}), absent)
	}

	l.acceptBlob(longestIndexedCode, "~ os.system(")
	require.NoError(t, l.CheckSearch(t.Context(), trailTenant))
	l.accept(indexStep)
	l.index()
	requireFound(1, "~", "os.system(")
	require.NoError(t, l.CheckSearch(t.Context(), trailTenant))

	// As when it is erased between the reading of its execution and of its text.
	_, err := l.pool.Exec(t.Context(), `UPDATE blobs SET digest = sha256(digest)`)
	require.NoError(t, err)
	requireFound(0, "payroll")
}

func TestABlockIsBuiltAgainOnceItsExecutionsEnd(t *testing.T) {
	t.Parallel()
	l := newTrail(t)
	l.end(l.accept(200))
	jobs, lost := l.accept(200), &sandqv1.AuditFilter{States: []sandqv1.State{sandqv1.State_LOST}}
	l.index()
	require.Equal(t, len(jobs), l.candidates(lost))
	l.end(jobs)
	require.NoError(t, l.CheckSearch(t.Context(), trailTenant))
	l.index()
	require.Zero(t, l.candidates(lost))
}

func TestErasureLeavesNothingInTheIndexEvenIfItRacesTheIndexer(t *testing.T) {
	t.Parallel()
	l, ctx := newTrail(t), t.Context()
	jobs := l.accept(300)
	l.end(jobs)
	requireNoRows := func() {
		var left int
		require.NoError(t, l.pool.QueryRow(ctx, `
			SELECT (SELECT count(*) FROM audit_terms) + (SELECT count(*) FROM audit_blocks WHERE grams || sources || runs <> '')`).Scan(&left))
		require.Zero(t, left)
	}

	var claim, size int64
	require.NoError(t, l.pool.QueryRow(ctx, claimIndexSQL, trailTenant, time.Hour).Scan(&claim, &size))
	b, err := l.readBlock(ctx, trailTenant, 0, size)
	require.NoError(t, err)
	l.erase(jobs[0])
	require.ErrorIs(t, l.transact(ctx, func(t *tx) error { t.writeBlock(trailTenant, claim, b, size); return nil }), errClaimVoid)
	requireNoRows()

	l.index()
	filters := []*sandqv1.AuditFilter{{EndUser: jobs[1].EndUser}, {Labels: jobs[1].Labels}, {CodeSha256: hashOf(jobs[1].code)}, {CodeContains: jobs[1].code}}
	for _, f := range filters {
		require.NotZero(t, l.candidates(f))
	}
	l.erase(jobs[1:]...)
	requireNoRows()
	l.index()
	for _, f := range filters {
		require.Zero(t, l.candidates(f), "%q", f)
	}
	require.Equal(t, 200, l.candidates(&sandqv1.AuditFilter{States: []sandqv1.State{sandqv1.State_CANCELLED}}))
}

func TestAColumnOrIndexRowAlteredToHideAnEntryIsCaught(t *testing.T) {
	t.Parallel()
	l, ctx := newTrail(t), t.Context()
	l.end(l.accept(blockSize / 2))
	l.index()
	for _, c := range [][3]string{
		{"audit_entries WHERE index = 3", "type = 'key.created'", "another type"},
		{"audit_entries WHERE index = 3", "time = time - interval '1 day'", "another time"},
		{"audit_entries WHERE index = 3", "execution_id = NULL", "another execution"},
		{"executions WHERE id = (SELECT execution_id FROM audit_entries WHERE index = 3)", "principal = 'x'", "another principal"},
		{"executions WHERE id = (SELECT execution_id FROM audit_entries WHERE index = 3)", "language = 'x'", "another language"},
		{"executions WHERE id = (SELECT execution_id FROM audit_entries WHERE index = 3)", "tenant = 'x'", "missing"},
		{"audit_terms WHERE length(places) < 9", "places = ''", "leaves it out"},
		{"audit_blocks WHERE true", "sources = ''", "leaves it out"},
		{"audit_blocks WHERE true", "grams = decode(repeat('00', length(grams)), 'hex')", "leaves it out"},
		{"audit_blocks WHERE true", "runs = decode(repeat('00', length(runs)), 'hex')", "short text"},
		{"audit_blocks WHERE true", "tally = tally - 0", "totals"},
	} {
		table, where, _ := strings.Cut(c[0], " ")
		run := func(sql string) {
			_, err := l.pool.Exec(ctx, sql, pgx.QueryExecModeSimpleProtocol)
			require.NoError(t, err, sql)
		}
		run(fmt.Sprintf(`CREATE TABLE before AS SELECT * FROM %s; CREATE TABLE after (row tid);
			WITH changed AS (UPDATE %s SET %s %s RETURNING ctid) INSERT INTO after TABLE changed`, c[0], table, c[1], where))
		require.ErrorContains(t, l.checkBlock(ctx, trailTenant, 0), c[2], c[1])
		run(fmt.Sprintf(`DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(TABLE after)); INSERT INTO %[1]s TABLE before; DROP TABLE before, after`, table))
	}
	require.NoError(t, l.CheckSearch(ctx, trailTenant))
	_, err := l.pool.Exec(ctx, `UPDATE results SET state = $1`, int16(sandqv1.State_SUCCEEDED))
	require.NoError(t, err)
	_, err = l.pool.Exec(ctx, `DELETE FROM audit_blocks`)
	require.NoError(t, err)
	require.ErrorContains(t, l.CheckSearch(ctx, trailTenant), "another state")
}

func TestTextIsACandidateInEverySourceThatHasIt(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		codes := append(rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 8), 0, 20).Draw(t, "codes"), rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "long"))
		runs := newRunSet()
		m, bands := newGramMatrix(column(codes, func(code []byte) *gramSet {
			set := &gramSet{}
			set.add(code)
			runs.add(code)
			return set
		}))
		for source, code := range codes {
			text := code[rapid.IntRange(0, len(code)).Draw(t, "from"):]
			text = text[:rapid.IntRange(0, len(text)).Draw(t, "to")]
			grams, byPlace := gramsToLookUp(text), make([]byte, 2*bandBytes)
			bands[source].put(byPlace, 1)
			sliced := column(grams, func(gram int32) []byte { return m.bits[int(gram)*m.slices/gramCount*m.width:][:m.width] })
			require.Equal(t, []int64{1}, placesWithGrams(byPlace, grams, sliced).indexes(0, 0, blockSize))
			for _, bit := range runBitsToLookUp(text) {
				require.NotZero(t, runs[bit/8]&(1<<(bit%8)))
			}
		}
	})
}
