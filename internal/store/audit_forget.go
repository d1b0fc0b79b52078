package store

import "github.com/google/uuid"

// forgetIndexed takes all that the index knows of some executions out of it, by emptying the blocks
// that hold their entries. The indexer builds those again from what is left. Call it in the
// transaction that deletes their content, and before any statement that deletes their entries.
func (t *tx) forgetIndexed(tenant string, ids []uuid.UUID) {
	t.emptyBlocks(tenant, `ARRAY(SELECT DISTINCT index / $2 FROM audit_entries WHERE execution_id = ANY($3) AND tenant || '' = $1)`, ids)
}

// forgetEntries does the same in the transaction that deletes entries.
func (t *tx) forgetEntries(tenant string, indexes []int64) {
	t.emptyBlocks(tenant, `ARRAY(SELECT DISTINCT unnest($3::bigint[]) / $2)`, indexes)
}

// The first statement waits for an indexer that is writing, and voids the claim of one that has
// read and not yet written. No other can claim the log until this transaction ends.
func (t *tx) emptyBlocks(tenant, numbers string, chosen any) {
	t.queue(`
		INSERT INTO audit_indexes AS i (tenant) VALUES ($1)
		ON CONFLICT (tenant) DO UPDATE SET claim = i.claim + 1, free_time = '-infinity'`, tenant)
	t.queue(`
		WITH emptied AS (
			UPDATE audit_blocks SET size = 0, sources = '', slices = 0, width = 0, grams = '', runs = '', tally = NULL, unended = NULL
			WHERE tenant = $1 AND size > 0 AND block = ANY(`+numbers+`) RETURNING block
		)
		DELETE FROM audit_terms WHERE tenant = $1 AND block = ANY(ARRAY(SELECT block FROM emptied))`, tenant, int64(blockSize), chosen)
}
