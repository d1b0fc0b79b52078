package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A search is a query whose conditions depend on the filters that a caller set.
type search struct {
	conditions []string
	args       []any
	// unsorted has the order come from an index, however few rows the planner expects.
	unsorted bool
}

// arg passes a value as a parameter, and returns its placeholder.
func (q *search) arg(value any) string {
	q.args = append(q.args, value)
	return "$" + strconv.Itoa(len(q.args))
}

// where adds a condition, if applies, in which "?" stands for value.
func (q *search) where(applies bool, condition string, value any) {
	if applies {
		q.conditions = append(q.conditions, strings.Replace(condition, "?", q.arg(value), 1))
	}
}

// all joins the conditions into one.
func (q *search) all() string { return strings.Join(q.conditions, " AND ") }

// find runs a search, in any order if that is empty. Unlike other statements it is planned for
// its values, since the best index depends on how rare they are.
func find[T any](ctx context.Context, s *Store, q *search, selectFrom, order string, limit int, scan pgx.RowToFunc[T]) (found []T, err error) {
	if order != "" {
		order = "ORDER BY " + order
	}
	sql := fmt.Sprintf("%s WHERE %s %s LIMIT %s", selectFrom, q.all(), order, q.arg(limit))
	batch := &pgx.Batch{}
	batch.Queue(`SELECT set_config('plan_cache_mode', 'force_custom_plan', true)`)
	if q.unsorted {
		batch.Queue(`SELECT set_config('enable_sort', 'off', true)`)
	}
	batch.Queue(sql, q.args...).Query(func(rows pgx.Rows) (err error) {
		found, err = pgx.CollectRows(rows, scan)
		return err
	})
	err = s.pool.SendBatch(ctx, batch).Close()
	return found, err
}
