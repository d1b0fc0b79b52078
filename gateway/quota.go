package gateway

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
)

const (
	// Short enough that a small queue is filled again before it runs dry.
	queueDelay = 100 * time.Millisecond
	// Making room takes a person.
	storageDelay = 10 * time.Minute
)

const requestsPerSecond = "requests_per_second"

// meter counts a call against its tenant's request rate on this gateway.
func (who *caller) meter() error {
	if who.limiter.Allow() {
		return nil
	}
	ceiling := who.limiter.Burst()
	return exhausted(requestsPerSecond, int64(ceiling), time.Second/time.Duration(ceiling),
		fmt.Sprintf("quota.requests_per_second: your tenant may make %d calls a second; slow down, or put jobs in a batch", ceiling))
}

func quotaStatus(e *store.QuotaError) error {
	switch {
	case e.Name == store.StoredBytes:
		return exhausted(e.Name, e.Ceiling, storageDelay, e.Error()+"; delete uploads, have an admin set a retention, or ask the operator for more")
	case e.Wanted > e.Ceiling:
		return exhausted(e.Name, e.Ceiling, 0, e.Error()+"; send fewer jobs in one message")
	}
	return exhausted(e.Name, e.Ceiling, queueDelay, e.Error()+"; try again when some have started")
}

// exhausted refuses a call that is past a ceiling. delay is zero if waiting cannot help.
func exhausted(name string, ceiling int64, delay time.Duration, message string) error {
	details := []protoadapt.MessageV1{&errdetails.QuotaFailure{
		Violations: []*errdetails.QuotaFailure_Violation{{QuotaId: name, QuotaValue: ceiling, Description: message}},
	}}
	if delay > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})
	}
	return detailed(codes.ResourceExhausted, message, details...)
}

// pastCeiling tells whether a job was refused only for what its tenant is allowed.
func pastCeiling(err error) bool {
	fault, faulty := errors.AsType[*check.FieldError](err)
	_, full := errors.AsType[*store.QuotaError](err)
	return full || faulty && fault.PastCeiling
}
