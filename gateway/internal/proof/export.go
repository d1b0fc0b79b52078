package proof

import (
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/bundle"
	"github.com/sandq-dev/sandq/internal/sealed"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A brief bundle has the digest of any longer value.
const briefValueBytes = 1 << 10

type exporter struct {
	reader *sealed.Reader
	log    *sealed.Log
	// citing is the log at the seal that removals are proved in.
	citing  *sealed.Log
	content bundle.Content
	period  bundle.Period
	out     *bundle.Writer
	gaps    *gaps
	files   bundle.Files
}

// Export writes the bundle of a log that a header describes, with the entries that a filter chooses.
func Export(ctx context.Context, reader *sealed.Reader, log *sealed.Log, header bundle.Header, filter *sandqv1.AuditFilter, out io.Writer) error {
	header.Seal, header.Handovers = log.Note, log.Chain.Handovers
	e := &exporter{
		reader: reader, log: log, citing: log, content: header.Content, period: header.Period(),
		out: bundle.NewWriter(out, header, log.Tree), files: bundle.Files{},
	}
	e.gaps = newGaps(reader, log.Log, e.cite)
	write := e.selection
	if header.Claim == bundle.Complete {
		write = e.wholePeriod
	}
	if err := write(ctx, filter); err != nil {
		return err
	}
	return e.out.Finish(reader.Signer)
}

func (e *exporter) query(filter *sandqv1.AuditFilter) store.AuditQuery {
	return store.AuditQuery{Filter: filter, From: e.out.Next(), To: e.log.Head.N, Disclose: e.content != bundle.NoContent}
}

func (e *exporter) selection(ctx context.Context, filter *sandqv1.AuditFilter) error {
	for record, err := range e.reader.Store.AuditRecords(ctx, e.log.Log, e.query(filter)) {
		if err != nil {
			return err
		}
		e.out.Omit(record.Index, false)
		if _, err := e.entry(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

// wholePeriod writes all from the last entry before the period to the first one after it.
func (e *exporter) wholePeriod(ctx context.Context, times *sandqv1.AuditFilter) error {
	if times.GetStartTime() != nil {
		from, _, err := e.reader.Store.AuditRange(ctx, e.log.Log, times)
		if err != nil {
			return err
		}
		before, err := first(ctx, e.reader.Store, e.log.Log, store.AuditQuery{To: min(from, e.log.Head.N), NewestFirst: true})
		if err != nil {
			return err
		}
		if before != nil {
			e.out.Omit(before.Index, false)
			e.out.Entry(before.Body)
		}
	}
	for record, err := range e.reader.Store.AuditRecords(ctx, e.log.Log, e.query(nil)) {
		if err == nil {
			err = e.missing(ctx, record.Index)
		}
		if err != nil {
			return err
		}
		if late, err := e.entry(ctx, record); late || err != nil {
			return err
		}
	}
	return e.missing(ctx, e.log.Head.N)
}

func (e *exporter) missing(ctx context.Context, end int64) error {
	return e.gaps.walk(ctx, audit.Range{Start: e.out.Next(), End: end}, func(part audit.Range, expired bool) { e.out.Omit(part.End, expired) })
}

// entry writes a record with its values, and tells whether it lies after the period.
func (e *exporter) entry(ctx context.Context, record *store.AuditRecord) (late bool, err error) {
	header, _ := audit.ReadHeader(record.Body)
	var members []store.Member
	if late = e.period.Late(header); !late && !e.period.Early(header) {
		members = disclosable(header, record, e.content)
	}
	for _, member := range members {
		if !member.Gone {
			continue
		}
		if accounted, err := e.gaps.removed(ctx, header, member); err != nil {
			return false, err
		} else if accounted {
			continue
		}
		// The entry itself may have expired since it was read, and the trace of its removal with it.
		if end, err := e.gaps.expired(ctx, record.Index); err != nil || end > record.Index {
			e.out.Omit(record.Index+1, true)
			return false, err
		}
	}
	e.out.Entry(record.Body)
	for _, member := range members {
		if err := e.member(ctx, header, member); err != nil {
			return false, err
		}
	}
	return late, e.out.Err()
}

// disclosable goes by the entry's own text, as a verifier will. What the store has nothing for is gone.
func disclosable(header audit.Header, record *store.AuditRecord, content bundle.Content) (members []store.Member) {
	for name, commitment := range header.Commitments() {
		if !content.Discloses(name) {
			continue
		}
		member := store.Member{Name: name, Commitment: commitment, Gone: true}
		if i := slices.IndexFunc(record.Members, func(m store.Member) bool { return m.Name == name }); i >= 0 {
			member = record.Members[i]
		}
		members = append(members, member)
	}
	return members
}

func valueOf(member store.Member) *fleetv1.Content {
	if member.Content != nil {
		return member.Content
	}
	list := audit.EncodeList(member.Items)
	return &fleetv1.Content{Inline: list, Size: int64(len(list))}
}

func (e *exporter) member(ctx context.Context, header audit.Header, member store.Member) error {
	if member.Gone {
		e.out.Removed(member.Name)
		return nil
	}
	value := valueOf(member)
	if e.content == bundle.BriefContent && max(value.GetSize(), int64(len(value.GetInline()))) > briefValueBytes {
		e.out.Digest(member.Name, member.Opening, member.Digest)
		return nil
	}
	e.out.Value(member.Name, member.Opening)
	if err := e.copy(ctx, header, member, value); err != nil || e.content != bundle.AllContent || !bundle.ListsFiles(member.Name) {
		return err
	}
	for i, file := range member.Files {
		if digest := bundle.FileDigest(member.Items, i); e.files.First(digest) {
			e.out.File(digest)
			if err := e.copy(ctx, header, member, file.GetContent()); err != nil {
				return err
			}
		}
	}
	return nil
}

// copy writes as much as there is of content that is damaged, for the verifier to name.
func (e *exporter) copy(ctx context.Context, header audit.Header, member store.Member, content *fleetv1.Content) error {
	err := e.reader.Store.ReadContent(ctx, e.log.Log, content, e.out)
	if errors.Is(err, store.ErrContentGone) {
		if _, err = e.reader.Store.RemovalEntry(ctx, member.Commitment, header.Execution); err == nil {
			return status.Errorf(codes.Aborted, "the content of execution %s was removed just as it was being exported; export again", header.Execution)
		}
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrContentDamaged) {
		return nil
	}
	return err
}

// cite proves a removal. One that was made during the export needs a later seal.
func (e *exporter) cite(ctx context.Context, removal *store.AuditRecord) error {
	if removal.Index >= e.citing.Head.N {
		later, err := e.reader.Current(ctx, e.log.Log)
		if err != nil {
			return err
		}
		if removal.Index >= later.Head.N {
			return sealed.Damage("the log was set back during the export")
		}
		proof, err := tlog.ProveTree(later.Head.N, e.citing.Head.N, later.Tree)
		if err != nil {
			return err
		}
		e.out.LaterSeal(later.Note, proof, later.Chain.Handovers)
		e.citing = later
	}
	proof, err := tlog.ProveRecord(e.citing.Head.N, removal.Index, e.citing.Tree)
	e.out.Cite(removal.Body, proof)
	return err
}
