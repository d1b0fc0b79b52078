package proof

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/bundle"
	"github.com/sandq-dev/sandq/internal/sealed"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	maxDescribedFaults = 1000
	progressInterval   = time.Second
)

// Unlike a verifier, a checker has the MACs. So it can name a bad entry even in a tree that was
// rebuilt to match, and in the part of a log that is not sealed.
type checker struct {
	reader *sealed.Reader
	name   string
	// log is nil if the seal or the tree's edge is bad.
	log   *sealed.Log
	gaps  *gaps
	files bundle.Files
	// brokenTree is set while leaves cannot be read, so that a run of them is one fault.
	brokenTree bool

	found *sandqv1.CheckAuditLogResponse
	send  func(*sandqv1.CheckAuditLogResponse) error
	sent  time.Time
}

// Check compares all that is stored of a log with its seal, and goes on past each fault.
func Check(ctx context.Context, reader *sealed.Reader, log string, send func(*sandqv1.CheckAuditLogResponse) error) error {
	c := &checker{
		reader: reader, name: log, files: bundle.Files{}, found: &sandqv1.CheckAuditLogResponse{}, send: send,
		gaps: newGaps(reader, log, func(context.Context, *store.AuditRecord) error { return nil }),
	}
	size, err := c.seals(ctx)
	if err != nil {
		return err
	}
	if err := c.entries(ctx, size); err != nil {
		return err
	}
	strays, err := reader.Store.StrayEntries(ctx, log)
	if err != nil {
		return err
	}
	for _, index := range strays {
		c.fault("entry %d lies outside the log: it was inserted, or the log's size was lowered", index)
	}
	err = reader.Store.CheckSearch(ctx, log)
	if fault, ok := errors.AsType[*store.SearchFault](err); ok {
		c.fault("%v", fault)
	} else if err != nil {
		return err
	}
	if err := reader.Store.CheckExecutions(ctx, log, func(id uuid.UUID, problem string) { c.fault("execution %s %s", id, problem) }); err != nil {
		return err
	}
	c.found.Done = true
	return send(c.found)
}

func (c *checker) fault(format string, args ...any) {
	if c.found.FaultCount++; c.found.FaultCount <= maxDescribedFaults {
		c.found.Faults = append(c.found.Faults, fmt.Sprintf(format, args...))
	}
}

// damage makes a fault of an error that is one.
func (c *checker) damage(subject string, err error) error {
	if !sealed.IsDamage(err) {
		return err
	}
	c.fault("%s: %v", subject, err)
	return nil
}

// seals opens the log, and returns the most entries that anything says it has.
func (c *checker) seals(ctx context.Context) (size int64, err error) {
	recorded, err := c.reader.RecordedHead(ctx, c.name)
	if err := c.damage("the system log", err); err != nil {
		return 0, err
	}
	status, err := c.reader.Store.SealStatus(ctx, c.name)
	if err != nil {
		return 0, err
	}
	if status.Fault != "" {
		c.fault("sealing has stopped: %s", status.Fault)
	}
	size = max(status.LogSize, recorded.N)
	if c.log, err = c.reader.Open(ctx, c.name, status.Note); err != nil {
		return size, c.damage("the log's seal", err)
	}
	extends, err := c.log.Tree.Extends(recorded)
	if err == nil && !extends {
		c.fault("the log's seal is not that of the %d entries which the system log records: it was set back", recorded.N)
	}
	return max(size, c.log.Head.N), c.damage("the log's seal", err)
}

func (c *checker) entries(ctx context.Context, size int64) error {
	var next int64
	missing := func(end int64) error {
		return c.gaps.walk(ctx, audit.Range{Start: next, End: end}, func(part audit.Range, expired bool) {
			if count := part.End - part.Start; expired {
				c.found.ExpiredEntries += count
			} else if count == 1 {
				c.fault("entry %d is missing, and no expiry within the retention accounts for that", part.Start)
			} else {
				c.fault("entry %d is missing, with the %d after it, and no expiry within the retention accounts for that", part.Start, count-1)
			}
		})
	}
	for record, err := range c.reader.Store.AuditRecords(ctx, c.name, store.AuditQuery{To: size, Disclose: true}) {
		if err == nil {
			err = missing(record.Index)
		}
		if err == nil {
			err = c.entry(ctx, record)
		}
		if err == nil && time.Since(c.sent) > progressInterval {
			err = c.send(c.found)
			c.found.Faults, c.sent = nil, time.Now()
		}
		if err != nil {
			return err
		}
		next = record.Index + 1
	}
	return missing(size)
}

func (c *checker) entry(ctx context.Context, record *store.AuditRecord) error {
	c.found.Entries++
	if err := c.gaps.inspect(record); err != nil {
		c.fault("entry %d %v", record.Index, err)
		return nil
	}
	if c.log != nil && record.Index < c.log.Head.N {
		leaf, err := c.log.Tree.Subtree(0, record.Index)
		if err != nil && !c.brokenTree {
			if err := c.damage(fmt.Sprintf("from entry %d", record.Index), err); err != nil {
				return err
			}
		}
		if c.brokenTree = err != nil; err == nil && leaf != tlog.RecordHash(record.Body) {
			c.fault("entry %d is not the one that was sealed", record.Index)
		}
	}
	header, _ := audit.ReadHeader(record.Body)
	for _, member := range disclosable(header, record, bundle.AllContent) {
		if err := c.member(ctx, header, member); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) member(ctx context.Context, header audit.Header, member store.Member) error {
	err := store.ErrContentGone
	if !member.Gone {
		err = c.read(ctx, member)
	}
	switch {
	case err == nil:
		c.found.Values += 1 + int64(len(member.Files))
		return nil
	case errors.Is(err, store.ErrContentDamaged):
		c.fault("entry %d commits to something other than the %s now stored", header.Index, member.Name)
		return nil
	case !errors.Is(err, store.ErrContentGone):
		return err
	}
	accounted, err := c.gaps.removed(ctx, header, member)
	if err == nil && !accounted {
		var end int64
		end, err = c.gaps.expired(ctx, header.Index) // It may have, since it was read.
		accounted = end > header.Index
	}
	if accounted {
		c.found.RemovedValues++
	} else if err == nil {
		c.fault("entry %d has lost its %s, and no erasure, or expiry within the retention, accounts for that", header.Index, member.Name)
	}
	return err
}

// read has the store check each blob against its digest.
func (c *checker) read(ctx context.Context, member store.Member) error {
	if member.Opening.Commit(member.Digest) != member.Commitment {
		return store.ErrContentDamaged
	}
	contents := []*fleetv1.Content{member.Content}
	for _, file := range member.Files {
		contents = append(contents, file.GetContent())
	}
	for _, content := range contents {
		var digest audit.Digest
		if copy(digest[:], content.GetDigest()) > 0 && c.files.First(digest) {
			if err := c.reader.Store.ReadContent(ctx, c.name, content, io.Discard); err != nil {
				delete(c.files, digest)
				return err
			}
		}
	}
	return nil
}
