package store

import (
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// What a call can fail with through no fault of the database's.
var (
	ErrNotFound     = errors.New("not found")
	ErrExists       = errors.New("already exists")
	ErrLastAdmin    = errors.New("that would leave the tenant without an admin key that never expires; make another first")
	ErrBatchClosed  = errors.New("the batch is closed; put further jobs in a new one")
	ErrBatchGap     = errors.New("the offset is beyond the batch's size")
	ErrContentGone  = errors.New("the content has been erased or deleted, or has expired")
	ErrHeld         = errors.New("a legal hold covers it; an admin can list and release holds")
	ErrTooManyHolds = errors.New("the tenant has as many holds as it may; release some, or place a wider one")
)

// ErrContentDamaged means that what is stored does not have the digest that it is stored under.
var ErrContentDamaged = errors.New("the content is damaged")

const undefinedTable = "42P01"

// SQLSTATE prefixes: a broken connection, a session or transaction that the server gave up on, a
// standby that is not yet promoted, a server out of resources, and one shutting down or starting.
var passingStates = []string{"08", "25P03", "40", "25006", "53", "57"}

// Unavailable tells whether err means that Postgres is away or overwhelmed, so that the same call
// may succeed later.
func Unavailable(err error) bool {
	for _, prefix := range passingStates {
		if strings.HasPrefix(sqlState(err), prefix) {
			return true
		}
	}
	var connect *pgconn.ConnectError
	var network net.Error
	return errors.As(err, &connect) || errors.As(err, &network) || pgconn.SafeToRetry(err) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, pgconn.ErrConnClosed)
}

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// noRows gives a query's want of a row its meaning.
func noRows(err, meaning error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return meaning
	}
	return err
}
