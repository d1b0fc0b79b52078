-- The audit trail.

-- +goose Up

-- The head of each tenant's log. Its row lock is what makes indexes gapless and times ordered.
-- Whatever changes a tenant's usage holds that lock anyway, so the usage is kept here too, with a
-- copy of the two ceilings that are checked against it.
CREATE TABLE audit_logs (
    tenant     text COLLATE "C" PRIMARY KEY,
    size       bigint NOT NULL DEFAULT 0,
    last_time  timestamptz NOT NULL DEFAULT now(),
    running    bigint NOT NULL DEFAULT 0,
    queued     bigint NOT NULL DEFAULT 0,
    stored     bigint NOT NULL DEFAULT 0,
    max_queued bigint NOT NULL,
    max_stored bigint NOT NULL
) WITH (fillfactor = 10);

-- Insert-only. body is the entry; the columns before it repeat parts of it, for searching.
CREATE TABLE audit_entries (
    index        bigint NOT NULL,
    time         timestamptz NOT NULL,
    execution_id uuid,
    tenant       text COLLATE "C" NOT NULL,
    type         text COLLATE "C" NOT NULL,
    body         text NOT NULL,
    mac          bytea NOT NULL,
    PRIMARY KEY (tenant, index)
);
CREATE INDEX audit_entries_by_execution ON audit_entries (execution_id) WHERE execution_id IS NOT NULL;

-- What opens an actor's address in an entry, but for a submitter's, which is in executions.
CREATE TABLE audit_addresses (
    commitment  bytea PRIMARY KEY,
    create_time timestamptz NOT NULL DEFAULT now(),
    tenant      text COLLATE "C" NOT NULL,
    salt        bytea NOT NULL,
    address     text NOT NULL
);
