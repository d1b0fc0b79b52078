-- Ids are UUIDv7, so a range of ids is a range of time. The tables that every job writes to have
-- no foreign keys and few indexes, because each costs every job.

-- +goose Up

-- Insert-only. With results and blobs it holds all that a caller or a job wrote, and the salt
-- that ties those to the audit log: to erase an execution is to delete its rows.
CREATE TABLE executions (
    id           uuid PRIMARY KEY,
    create_time  timestamptz NOT NULL,
    batch_id     uuid,
    session_id   uuid, -- the session that it is, or is a call in
    batch_index  integer NOT NULL,
    policy       integer NOT NULL DEFAULT 0,     -- the version that it was checked against
    flagged      boolean NOT NULL DEFAULT false, -- whether its spec has findings
    tenant       text COLLATE "C" NOT NULL,
    principal    text COLLATE "C" NOT NULL,
    language     text COLLATE "C" NOT NULL,
    runtime      text COLLATE "C" NOT NULL DEFAULT '', -- empty for the language's usual one
    end_user     text COLLATE "C" NOT NULL,
    address      text NOT NULL,
    request_id   text COLLATE "C",
    request_hash bytea,          -- tells a repeat from another job under the same request_id
    labels       jsonb,
    salt         bytea NOT NULL,
    limits       bytea NOT NULL, -- sandq.v1.Limits, so that a listing need not read the spec
    spec         bytea NOT NULL  -- sandq.fleet.v1.Spec; little but the code of a job that was invalid
);
CREATE INDEX executions_by_tenant ON executions (tenant, id);
CREATE INDEX executions_by_principal ON executions (tenant, principal, id);
CREATE INDEX executions_by_end_user ON executions (tenant, end_user, id) WHERE end_user <> '';
CREATE INDEX executions_by_label ON executions USING gin (labels jsonb_path_ops) WHERE labels IS NOT NULL;
CREATE UNIQUE INDEX executions_by_position ON executions (batch_id, batch_index) WHERE batch_id IS NOT NULL;
CREATE UNIQUE INDEX executions_by_request ON executions (tenant, principal, request_id) WHERE request_id IS NOT NULL;

-- A row for each execution that has not ended. The transaction that deletes it inserts the result.
CREATE TABLE queue (
    id           uuid PRIMARY KEY,
    batch_id     uuid,
    worker_id    uuid,                        -- the incarnation that holds it; null while it waits
    assignment   bigint,                      -- under what number; likewise
    class        bigint NOT NULL DEFAULT 0,   -- of its need; see store.Class
    cpus         integer NOT NULL,
    memory_mb    integer NOT NULL,
    disk_mb      integer NOT NULL DEFAULT 0,  -- 0 if its folders are in memory
    attempt      integer NOT NULL DEFAULT 0,  -- the number of the latest attempt
    losses       smallint NOT NULL DEFAULT 0, -- how many attempts count against max_attempts
    max_attempts smallint NOT NULL,
    lane         smallint NOT NULL,           -- 0 interactive, 1 batch, 2 awaiting approval
    cancel       boolean NOT NULL DEFAULT false,
    spec_mac     bytea NOT NULL,              -- shows that what runs is what was accepted
    saved        boolean NOT NULL DEFAULT false, -- whether an attempt has saved a checkpoint
    tenant       text COLLATE "C" NOT NULL,
    runtime      text COLLATE "C" NOT NULL,
    checker      text COLLATE "C" NOT NULL DEFAULT '', -- the runtime of its checker
    digest       text COLLATE "C" NOT NULL DEFAULT '', -- the version of its runtime that wrote its checkpoint
    labels       text COLLATE "C" NOT NULL DEFAULT '', -- that its worker must have
    worker       text COLLATE "C" NOT NULL DEFAULT ''  -- empty while it waits
) WITH (
    -- Dead rows lie exactly where the scheduler looks, however long the backlog behind them.
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);
CREATE INDEX queue_waiting ON queue (tenant, lane, class, id) WHERE worker = '';
CREATE INDEX queue_cancelled ON queue (id) WHERE cancel;

-- Insert-only. summary || output is a sandq.fleet.v1.Outcome, cut in two so that a listing need
-- not read the streams and files.
CREATE TABLE results (
    id          uuid PRIMARY KEY,
    finish_time timestamptz NOT NULL,
    batch_id    uuid,
    completion  integer NOT NULL, -- how many of its batch had ended before it
    attempt     integer NOT NULL,
    state       smallint NOT NULL, -- sandq.v1.State
    worker      text COLLATE "C" NOT NULL,
    summary     bytea NOT NULL,
    output      bytea NOT NULL
);
CREATE UNIQUE INDEX results_by_completion ON results (batch_id, completion) WHERE batch_id IS NOT NULL;

CREATE TABLE batches (
    id           uuid PRIMARY KEY,
    tenant       text COLLATE "C" NOT NULL,
    principal    text COLLATE "C" NOT NULL,
    request_hash bytea, -- of the request id
    size         integer NOT NULL DEFAULT 0,
    finished     integer NOT NULL DEFAULT 0,
    states       jsonb NOT NULL DEFAULT '{}', -- how many ended in each state, by name
    runtimes     jsonb NOT NULL DEFAULT '{}', -- the digest that its jobs run on, by runtime
    closed       boolean NOT NULL DEFAULT false,
    cancelled_by jsonb,   -- an audit actor
    cancel_from  integer, -- the position that a cancel has reached; null once it is through
    UNIQUE (tenant, principal, request_hash)
) WITH (fillfactor = 50);
CREATE INDEX batches_cancelling ON batches (id) WHERE cancel_from IS NOT NULL;
