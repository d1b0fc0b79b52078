package store

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A Member is a commitment in an entry, with what the database now holds for it. If that has not
// been tampered with, Opening.Commit(Digest) is Commitment.
type Member struct {
	// Name is that in the entry's JSON. An actor's address is "address".
	Name       string
	Commitment audit.Commitment
	// Gone says that the value is no longer stored. The fields below are then zero.
	Gone    bool
	Opening audit.Opening
	Digest  audit.Digest
	// Content is the value, for ReadContent, unless that is a list.
	Content *fleetv1.Content
	// Items is the value if it is a list, as audit.List digests it.
	Items []string
	// Files are those that Items names, if it is a list of files.
	Files []*fleetv1.File
}

// committed is what stands behind an entry whose commitments are made with its execution's salt.
type committed struct {
	salt             []byte
	address, endUser string
	labels           map[string]string
	spec             fleetv1.Spec
	outcome          fleetv1.Outcome
}

type memberSource struct {
	name  string
	value func(*committed) Member
}

var (
	submissionMembers = []memberSource{
		{"address", func(c *committed) Member { return textMember(c.address) }},
		{"code", func(c *committed) Member { return contentMember(c.spec.GetCode()) }},
		{"stdin", func(c *committed) Member { return contentMember(c.spec.GetStdin()) }},
		{"args", func(c *committed) Member { return listMember(c.spec.GetArgs()) }},
		{"env", func(c *committed) Member { return listMember(c.spec.GetEnv()) }},
		{"input_files", func(c *committed) Member { return filesMember(c.spec.GetFiles()) }},
		{"output_globs", func(c *committed) Member { return listMember(c.spec.GetOutputs()) }},
		{"labels", func(c *committed) Member { return labelsMember(c.labels) }},
		{"end_user", func(c *committed) Member { return textMember(c.endUser) }},
		{"worker_labels", func(c *committed) Member { return textMember(c.spec.GetWorkerLabels()) }},
		{"folders", foldersMember},
		{"compile_flags", func(c *committed) Member { return listMember(c.spec.GetCompile().GetFlags()) }},
		{"test_code", func(c *committed) Member { return contentMember(c.spec.GetTestCode()) }},
		{"cases", func(c *committed) Member { return contentMember(c.spec.GetGrading().GetCases()) }},
		{"checker_code", func(c *committed) Member { return contentMember(c.spec.GetGrading().GetChecker().GetCode()) }},
		{"output_schema", func(c *committed) Member { return contentMember(c.spec.GetOutputSchema()) }},
		{"hosts", func(c *committed) Member { return listMember(c.spec.GetHosts()) }},
		{"secrets", func(c *committed) Member { return listMember(c.spec.GetSecrets()) }},
		{"findings", func(c *committed) Member { return findingsMember(c.spec.GetFindings()) }},
	}
	saveMembers   = []memberSource{{"trees", foldersMember}}
	resultMembers = []memberSource{
		{"stdout", func(c *committed) Member { return contentMember(c.outcome.GetStdout()) }},
		{"stderr", func(c *committed) Member { return contentMember(c.outcome.GetStderr()) }},
		{"output_files", func(c *committed) Member { return filesMember(c.outcome.GetFiles()) }},
		{"message", func(c *committed) Member { return textMember(c.outcome.GetMessage()) }},
		{"compiler_output", func(c *committed) Member {
			return contentMember(fleetv1.Inline(c.outcome.GetCompilation().GetOutput()))
		}},
		{"case_results", func(c *committed) Member { return contentMember(c.outcome.GetCases()) }},
		{"shown", func(c *committed) Member { return contentMember(c.outcome.GetShown()) }},
	}
	// The commitments of all other entries each have a row of their own.
	looseMembers = []string{"address", "addresses", "request", "reason", "subject", "policy"}
)

func contentMember(content *fleetv1.Content) Member {
	return Member{Digest: contentDigest(content), Content: content}
}

func textMember(text string) Member {
	return contentMember(fleetv1.Inline([]byte(text)))
}

func listMember(items []string) Member { return Member{Digest: audit.List(items), Items: items} }

func filesMember(files []*fleetv1.File) Member {
	var items []string
	for _, file := range files {
		digest := contentDigest(file.GetContent())
		items = append(items, file.GetPath(), hex.EncodeToString(digest[:]), strconv.FormatBool(file.GetExecutable()))
	}
	member := listMember(items)
	member.Files = files
	return member
}

func foldersMember(c *committed) Member { return listMember(folderItems(c.spec.GetFolders())) }

func findingsMember(findings []*sandqv1.Finding) Member {
	var items []string
	for _, f := range findings {
		items = append(items, f.GetRule(), f.GetAction().String(), f.GetFile(), strconv.Itoa(int(f.GetLine())), f.GetReason())
	}
	return listMember(items)
}

func labelsMember(labels map[string]string) Member {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		items = append(items, name, labels[name])
	}
	return listMember(items)
}

func (r *AuditRecord) isSubmission() bool {
	return r.Type == audit.Accepted{}.Type() || r.Type == audit.Refused{}.Type()
}

func (r *AuditRecord) isResult() bool { return r.Type == audit.Finished{}.Type() }

// stated finds the first member of an entry that has some name and a string as its value, several
// times faster than parsing would. It is for values that need no escaping. Text within a value is
// never taken for a name, because there a quote has a backslash before it.
func stated(body []byte, name string) []byte {
	_, rest, _ := bytes.Cut(body, []byte(`"`+name+`":"`))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return value
}

func (r *AuditRecord) commitment(name string) (c audit.Commitment, found bool) {
	text := stated(r.Body, name)
	found = len(text) > 0 && c.UnmarshalText(text) == nil
	return c, found
}

// The running total bounds memory. A length is known without reading the value.
const discloseSQL = `
	SELECT salt, coalesce(address, ''), coalesce(end_user, ''), labels, spec, summary || output FROM (
		SELECT n, e.salt, e.address, e.end_user, e.labels, r.summary, r.output,
		       CASE WHEN save > 0 THEN s.folders WHEN NOT is_result THEN e.spec END AS spec,
		       sum(CASE WHEN is_result THEN octet_length(r.output) WHEN save = 0 THEN octet_length(e.spec) END)
		           OVER (ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
		FROM unnest($2::uuid[], $3::boolean[], $4::integer[]) WITH ORDINALITY AS entry (id, is_result, save, n)
		LEFT JOIN executions e ON e.id = entry.id AND e.tenant || '' = $1
		LEFT JOIN results r ON r.id = CASE WHEN is_result THEN e.id END
		LEFT JOIN saves s ON s.execution_id = CASE WHEN save > 0 THEN e.id END AND s.number = save
	) page WHERE coalesce(bytes_before, 0) < 8 << 20 ORDER BY n`

// disclose passes each record to emit with its Members, and keeps none of those itself.
func (s *Store) disclose(ctx context.Context, tenant string, page []*AuditRecord, emit func(*AuditRecord) error) error {
	if err := s.discloseLoose(ctx, tenant, page); err != nil {
		return err
	}
	if err := s.discloseConnections(ctx, tenant, page); err != nil {
		return err
	}
	for len(page) > 0 {
		ids := column(page, func(r *AuditRecord) uuid.UUID {
			if r.sources() == nil {
				return uuid.Nil
			}
			return r.Execution
		})
		rows, _ := s.pool.Query(ctx, discloseSQL, tenant, ids, column(page, (*AuditRecord).isResult), column(page, (*AuditRecord).save))
		found, err := pgx.CollectRows(rows, scanCommitted)
		if err != nil {
			return fmt.Errorf("reading the content of entries from %d: %w", page[0].Index, err)
		}
		for i, c := range found {
			record := *page[i]
			for _, source := range record.sources() {
				if commitment, found := record.commitment(source.name); found {
					record.Members = append(record.Members, source.value(c).opened(source.name, commitment, c.salt))
				}
			}
			if err := emit(&record); err != nil {
				return err
			}
		}
		page = page[len(found):]
	}
	return nil
}

func (r *AuditRecord) sources() []memberSource {
	switch {
	case r.isSubmission():
		return submissionMembers
	case r.isResult():
		return resultMembers
	case r.save() > 0:
		return saveMembers
	}
	return nil
}

// save is the number of the save that an entry records, or 0.
func (r *AuditRecord) save() int32 {
	var event audit.Saved
	if r.Type != event.Type() || json.Unmarshal(r.Body, &event) != nil {
		return 0
	}
	return event.Save
}

func scanCommitted(row pgx.CollectableRow) (*committed, error) {
	c := &committed{}
	var spec, outcome []byte
	if err := row.Scan(&c.salt, &c.address, &c.endUser, &c.labels, &spec, &outcome); err != nil {
		return nil, err
	}
	// What cannot be read is gone, and it is for a check to find that nothing explains this.
	if proto.Unmarshal(spec, &c.spec) != nil || proto.Unmarshal(outcome, &c.outcome) != nil {
		c = &committed{}
	}
	return c, nil
}

// opened completes a member that has only its value.
func (m Member) opened(name string, commitment audit.Commitment, salt []byte) Member {
	if len(salt) != len(audit.Salt{}) {
		return Member{Name: name, Commitment: commitment, Gone: true}
	}
	m.Name, m.Commitment, m.Opening = name, commitment, audit.Salt(salt).Opening(name)
	return m
}

func (s *Store) discloseLoose(ctx context.Context, tenant string, page []*AuditRecord) error {
	var members []*Member
	for _, r := range page {
		if r.sources() != nil {
			continue
		}
		for _, name := range looseMembers {
			if commitment, found := r.commitment(name); found {
				r.Members = append(r.Members, Member{Name: name, Commitment: commitment, Gone: true})
			}
		}
		for i := range r.Members {
			members = append(members, &r.Members[i])
		}
	}
	if len(members) == 0 {
		return nil
	}
	rows, _ := s.pool.Query(ctx, `
		SELECT n - 1, salt, coalesce(address, '') FROM unnest($2::bytea[]) WITH ORDINALITY AS asked (commitment, n)
		LEFT JOIN audit_addresses a ON a.commitment = asked.commitment AND tenant || '' = $1`,
		tenant, column(members, func(m *Member) []byte { return m.Commitment[:] }))
	var i int
	var salt []byte
	var text string
	_, err := pgx.ForEachRow(rows, []any{&i, &salt, &text}, func() error {
		*members[i] = textMember(text).opened(members[i].Name, members[i].Commitment, salt)
		return nil
	})
	return err
}
