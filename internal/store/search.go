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

// find runs a search. Unlike other statements it is planned for its values, since the best index
// depends on how rare they are.
func find[T any](ctx context.Context, s *Store, q *search, selectFrom, order string, limit int, scan pgx.RowToFunc[T]) (found []T, err error) {
	sql := fmt.Sprintf("%s WHERE %s ORDER BY %s LIMIT %s", selectFrom, strings.Join(q.conditions, " AND "), order, q.arg(limit))
	batch := &pgx.Batch{}
	batch.Queue(`SELECT set_config('plan_cache_mode', 'force_custom_plan', true)`)
	batch.Queue(sql, q.args...).Query(func(rows pgx.Rows) (err error) {
		found, err = pgx.CollectRows(rows, scan)
		return err
	})
	err = s.pool.SendBatch(ctx, batch).Close()
	return found, err
}
