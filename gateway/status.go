package gateway

import (
	"context"
	"errors"
	"log/slog"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/policy"
	"github.com/sandq-dev/sandq/internal/store"
)

// The store words these for a caller to read.
var storeCodes = map[error]codes.Code{
	store.ErrNotFound:       codes.NotFound,
	store.ErrContentGone:    codes.NotFound,
	store.ErrExists:         codes.AlreadyExists,
	store.ErrLastAdmin:      codes.FailedPrecondition,
	store.ErrBatchClosed:    codes.FailedPrecondition,
	store.ErrVolumeBusy:     codes.FailedPrecondition,
	store.ErrAttemptOver:    codes.PermissionDenied,
	store.ErrSavedMeanwhile: codes.Unavailable,
	store.ErrHeld:           codes.FailedPrecondition,
	store.ErrTooManyHolds:   codes.FailedPrecondition,
	store.ErrBatchGap:       codes.FailedPrecondition,
	store.ErrNotAwaiting:    codes.FailedPrecondition,
	store.ErrOwnJob:         codes.PermissionDenied,
	store.ErrJobAltered:     codes.DataLoss,
	store.ErrPolicyAltered:  codes.DataLoss,
}

// toStatus decides what a caller is told. An error that was not written for callers goes to the
// log instead.
func toStatus(ctx context.Context, log *slog.Logger, method string, err error) error {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*check.FieldError](err); ok {
		return fieldStatus(fault)
	}
	if full, ok := errors.AsType[*store.QuotaError](err); ok {
		return quotaStatus(full)
	}
	var worded interface{ GRPCStatus() *status.Status }
	if errors.As(err, &worded) {
		return worded.GRPCStatus().Err()
	}
	for meaning, code := range storeCodes {
		if errors.Is(err, meaning) {
			return status.Error(code, err.Error())
		}
	}
	if ctx.Err() != nil {
		return status.FromContextError(ctx.Err()).Err()
	}
	if errors.Is(err, policy.ErrUnavailable) {
		log.Warn("a job could not be checked against its policy", "method", method, "error", err)
		return status.Error(codes.Unavailable, "the job could not be checked against the policy just now, and was not accepted; repeat the call")
	}
	if store.Unavailable(err) {
		log.Debug("Postgres is unavailable", "method", method, "error", err)
		return status.Error(codes.Unavailable, "the database is unavailable; repeat the call, with the same request id if it submits something")
	}
	reference := store.NewID()
	log.Error("a call failed", "method", method, "reference", reference, "error", err)
	return status.Errorf(codes.Internal, "sandq failed; its operator can find %s in the gateway's log", reference)
}

func fieldStatus(fault *check.FieldError) error {
	code := codes.InvalidArgument
	if fault.PastCeiling {
		code = codes.ResourceExhausted
	}
	return detailed(code, fault.Error(), &errdetails.BadRequest{
		FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: fault.Field, Description: fault.Problem}},
	})
}

func detailed(code codes.Code, message string, details ...protoadapt.MessageV1) error {
	plain := status.New(code, message)
	full, err := plain.WithDetails(details...)
	if err != nil {
		return plain.Err()
	}
	return full.Err()
}
