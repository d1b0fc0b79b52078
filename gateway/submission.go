package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy"
	"github.com/sandq-dev/sandq/internal/store"
	"github.com/sandq-dev/sandq/internal/tracing"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// A Spec has to fit a NATS message, with room to spare for its findings and what travels with it.
	maxSpecBytes = 700 << 10
	// Contents ride in the Spec until they come to this much, and the rest become blobs.
	maxRidingBytes = 128 << 10
	// The most that a Content adds to a Spec, besides more than a digest's worth of riding bytes.
	contentOverhead = 56
	// Besides its files a Spec has code, input, and either tests and a schema, or cases and a checker.
	mostContents = 4
)

// An intake is a job on its way in.
type intake struct {
	job *sandqv1.Job
	// opens is set if the job is a session, and draft if it is to be tried against another policy than its tenant's.
	opens *sandqv1.CreateSessionRequest
	draft *policy.Policy

	// The rest is learnt on the way. byID has the content of each file that was given so, by its index.
	runtimes *check.Runtimes
	byID     map[int]*fleetv1.Content
}

// file can be read at once, whereas the Spec may name a blob that is not stored yet.
func (in *intake) file(i int) *fleetv1.Content {
	if content := in.byID[i]; content != nil {
		return content
	}
	given := in.job.GetFiles()[i]
	return fleetv1.Inline(check.Either(given.GetText(), given.GetData()))
}

// submission checks a job, applies its tenant's policy, and makes it ready to store. It stores nothing
// itself. Every job comes this way: alone, in a batch or in a session, and from whichever front end.
func (s *service) submission(ctx context.Context, files *fileFinder, received time.Time, in *intake) (_ *store.Submission, err error) {
	who, job := callerOf(ctx), in.job
	var checked *check.Checked
	if job.GetSessionId() != "" {
		job, checked, err = s.checkCall(ctx, job)
	} else {
		checked, err = consult(ctx, s.catalog, received, func(runtimes *check.Runtimes) (*check.Checked, error) {
			if in.runtimes = runtimes; in.opens != nil {
				return check.Session(job, in.opens.GetIdleSeconds(), who.Tenant.GetCeiling(), runtimes)
			}
			return check.Job(job, who.Tenant.GetCeiling(), runtimes)
		})
	}
	if err != nil {
		return nil, err
	}
	if err := files.secrets.require(ctx, s.store, job); err != nil {
		return nil, err
	}
	var seed uuid.UUID
	if from := job.GetCheckpoint().GetFrom(); from != "" {
		if seed, err = readID("snapshot", from); err != nil {
			return nil, check.Faultf("checkpoint.from", "%s is not an id; give that of a snapshot or of an execution", check.Quote(from))
		}
	}
	spec := checked.Spec
	spec.TraceParent = tracing.Parent(ctx)
	p := packer{room: min(maxRidingBytes, maxSpecBytes-proto.Size(spec)-contentOverhead*(mostContents+len(spec.GetFiles())))}
	spec.Code = p.pack([]byte(job.GetCode()))
	spec.Stdin = p.pack(check.Either(job.GetStdin(), job.GetStdinBytes()))
	if checked.Schema != nil {
		spec.OutputSchema = p.pack(checked.Schema)
	}
	if err := p.packGrading(checked, job); err != nil {
		return nil, err
	}
	for i, input := range job.GetFiles() {
		if input.GetFileId() == "" {
			spec.Files[i].Content = p.pack(check.Either(input.GetText(), input.GetData()))
			continue
		}
		content, err := files.find(ctx, input.GetFileId())
		if errors.Is(err, store.ErrNotFound) {
			return nil, status.Errorf(codes.NotFound, "files[%d].file_id: you have no file %s; upload it first", i, check.Quote(input.GetFileId()))
		} else if err != nil {
			return nil, err
		}
		if in.byID == nil {
			in.byID = map[int]*fleetv1.Content{}
		}
		in.byID[i] = content
		// A small output file is part of another execution's result, so it is copied.
		if len(content.GetDigest()) == 0 {
			content = p.pack(content.GetInline())
		}
		if p.total > sandqv1.MaxJobBytes {
			return nil, check.Oversize(int64(p.total))
		}
		spec.Files[i].Content = content
	}
	submission := &store.Submission{
		ID:          store.NewID(),
		By:          who.actor,
		Language:    spec.GetLanguage(),
		Labels:      job.GetLabels(),
		EndUser:     job.GetEndUser(),
		Spec:        spec,
		MaxAttempts: checked.Attempts,
		Seed:        seed,
		Blobs:       p.blobs,
	}
	return submission, s.screen(ctx, in, submission)
}

// refusal makes what a batch keeps of a job that cannot be accepted: whatever of it is fit to help
// its owner find it.
func refusal(who *caller, job *sandqv1.Job, reason string) *store.Submission {
	refused := &store.Submission{ID: store.NewID(), By: who.actor, Refusal: reason, Spec: &fleetv1.Spec{PolicyVersion: who.Policy.Version}}
	if lang, builtIn := language.Named(job.GetLanguage()); builtIn {
		refused.Language = lang.Name
	}
	if check.Labels(job.GetLabels()) == nil {
		refused.Labels = job.GetLabels()
	}
	if check.EndUser(job.GetEndUser()) == nil {
		refused.EndUser = job.GetEndUser()
	}
	return refused
}

// A packer decides which of a job's contents ride.
type packer struct {
	room, total int
	blobs       []*store.PackedBlob
}

func (p *packer) pack(data []byte) *fleetv1.Content {
	p.total += len(data)
	if len(data) > sha256.Size {
		if len(data) > p.room {
			blob := store.PackBlob(data)
			p.blobs = append(p.blobs, blob)
			return blob.Content
		}
		p.room -= len(data)
	}
	return fleetv1.Inline(data)
}

func (p *packer) packGrading(checked *check.Checked, job *sandqv1.Job) error {
	if tests := job.GetTestCode(); tests != "" {
		checked.TestCode = p.pack([]byte(tests))
	}
	grading := checked.GetGrading()
	if grading == nil {
		return nil
	}
	if checker := grading.GetChecker(); checker != nil {
		checker.Code = p.pack([]byte(job.GetGrading().GetChecker().GetCode()))
	}
	// Many solutions are sent with the same cases, which are then one blob.
	cases, err := proto.MarshalOptions{Deterministic: true}.Marshal(&fleetv1.Cases{Cases: checked.Cases})
	if err != nil {
		return fmt.Errorf("encoding a job's cases: %w", err)
	}
	grading.Cases = p.pack(cases)
	return nil
}
