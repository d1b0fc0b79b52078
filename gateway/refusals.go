package gateway

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"path"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// A gateway keeps this much of a principal's refused jobs at once, and from then on about 5 MiB a day.
	// With one budget for a tenant, a flood from one principal would keep the others' off the record.
	refusalBurstBytes     = 2 << 20
	refusalBytesPerSecond = 64
	// What a refused job's rows and entries take, besides its code and labels.
	refusalOverheadBytes = 4 << 10

	// Refused code rides in its Spec, so that refusing a job never writes a blob.
	maxRefusedCodeBytes = 512 << 10
	maxRefusedRequests  = refusalBurstBytes / refusalOverheadBytes
)

// refusals puts on record the calls of a valid key that the gateway turns away. A job is kept as a
// REJECTED execution, to be searched, held and erased like any other, as long as its principal's
// budget lasts. All else is counted.
type refusals struct {
	store   *store.Store
	rebuffs *rebuffs
	log     *slog.Logger

	mu sync.Mutex
	// budgets is by tenant and principal.
	budgets map[[2]string]*refusalBudget
}

type refusalBudget struct {
	bytes *rate.Limiter

	mu sync.Mutex
	// kept tells a client that repeats a call until there is storage from one with more jobs.
	kept map[refusedRequest]bool
}

type refusedRequest struct {
	id, reason string
	code       [sha256.Size]byte
}

func newRefusals(db *store.Store, counts *rebuffs, log *slog.Logger) *refusals {
	return &refusals{store: db, rebuffs: counts, log: log, budgets: map[[2]string]*refusalBudget{}}
}

// note records a call that ended with told, if that is a refusal that belongs in the trail.
func (r *refusals) note(ctx context.Context, who *caller, method string, job func() *sandqv1.Job, told *status.Status) {
	reason := refusalReason(told)
	submits := takesJob(method) || method == sandqv1.SandqService_AddBatchJobs_FullMethodName ||
		method == sandqv1.SandqService_CreateSession_FullMethodName
	if reason == "" || reason != lacksRole && !submits {
		return
	}
	if !takesJob(method) || !r.keep(ctx, who, job, reason, told.Message()) {
		r.rebuffs.count(who.actor, store.Rebuff{Method: path.Base(method), Reason: reason})
	}
}

// keep stores a refused job, and tells whether it did.
func (r *refusals) keep(ctx context.Context, who *caller, read func() *sandqv1.Job, reason, message string) bool {
	// A full queue only says "not yet". Clients wait and call again, and the job then has its own record.
	if reason == store.QueuedJobs {
		return false
	}
	budget := r.budget(who.actor)
	// Neither of these jobs has been read yet. The ceiling on requests is there to spare the gateway
	// that work, and it does not count the calls of a key without the role, so those pay here.
	if reason == requestsPerSecond || reason == lacksRole && !budget.bytes.AllowN(time.Now(), refusalOverheadBytes) {
		return false
	}
	job := read()
	if job == nil || !budget.afford(job, reason) {
		return false
	}
	// Hanging up must not keep a job off the record.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	err := r.store.RecordRefusal(ctx, rejected(who, job, message))
	if err != nil {
		r.log.Warn("a refused job is only counted", "error", err)
	}
	return err == nil
}

func (r *refusals) budget(of store.Actor) *refusalBudget {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := [2]string{of.Tenant, of.Principal}
	if r.budgets[key] == nil {
		r.budgets[key] = &refusalBudget{bytes: rate.NewLimiter(refusalBytesPerSecond, refusalBurstBytes), kept: map[refusedRequest]bool{}}
	}
	return r.budgets[key]
}

func takesJob(method string) bool {
	return method == sandqv1.SandqService_RunExecution_FullMethodName || method == sandqv1.SandqService_SubmitExecution_FullMethodName
}

const lacksRole = "role"

// refusalReason is "" for a failure that is not the caller's doing.
func refusalReason(told *status.Status) string {
	switch told.Code() {
	case codes.PermissionDenied:
		return lacksRole
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.FailedPrecondition:
		return "invalid"
	case codes.ResourceExhausted:
		for _, detail := range told.Details() {
			if quota, ok := detail.(*errdetails.QuotaFailure); ok {
				return quota.GetViolations()[0].GetQuotaId()
			}
		}
		return "ceiling"
	default:
		return ""
	}
}

// afford charges a job to the budget, unless it is a repeat or there is no room.
func (b *refusalBudget) afford(job *sandqv1.Job, reason string) bool {
	cost := refusalOverheadBytes
	if code := job.GetCode(); len(code) <= maxRefusedCodeBytes {
		cost += len(code)
	}
	if check.Labels(job.GetLabels()) == nil {
		for name, value := range job.GetLabels() {
			cost += len(name) + len(value)
		}
	}
	var request refusedRequest
	if id := job.GetRequestId(); id != "" && check.RequestID(id) == nil {
		request = refusedRequest{id, reason, sha256.Sum256([]byte(job.GetCode()))}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.kept[request] || !b.bytes.AllowN(time.Now(), cost) {
		return false
	}
	if len(b.kept) >= maxRefusedRequests {
		clear(b.kept)
	}
	b.kept[request] = request.id != ""
	return true
}

// rejected is refusal, with the job's code.
func rejected(who *caller, job *sandqv1.Job, reason string) *store.Submission {
	refused, code := refusal(who, job, reason), []byte(job.GetCode())
	if len(code) > maxRefusedCodeBytes {
		refused.Refusal += fmt.Sprintf(" (its code is too long to keep: %d bytes with the SHA-256 %x)", len(code), sha256.Sum256(code))
	} else {
		refused.Spec.Code = fleetv1.Inline(code)
	}
	return refused
}
