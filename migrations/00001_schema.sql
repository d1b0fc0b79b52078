-- Ids are UUIDv7, so a range of ids is a range of time. The tables that every job writes to have
-- no foreign keys and few indexes, because each costs every job.

-- +goose Up

-- The keyring that this database's audit entries are authenticated with. One row.
CREATE TABLE keyring (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    fingerprint bytea NOT NULL
);

CREATE TABLE tenants (
    name        text COLLATE "C" PRIMARY KEY,
    operator    boolean NOT NULL, -- its admins manage the other tenants, and the workers
    ceiling     bytea NOT NULL,   -- sandq.v1.Limits
    quota       bytea NOT NULL,   -- sandq.v1.Quota
    create_time timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX tenants_one_operator ON tenants (operator) WHERE operator;

CREATE TABLE principals (
    tenant      text COLLATE "C" NOT NULL REFERENCES tenants,
    name        text COLLATE "C" NOT NULL,
    roles       text[] NOT NULL, -- names from sandq.v1.Role
    create_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant, name)
);

CREATE TABLE api_keys (
    id          uuid PRIMARY KEY,
    tenant      text COLLATE "C" NOT NULL,
    principal   text COLLATE "C" NOT NULL,
    secret_hash bytea NOT NULL UNIQUE,
    create_time timestamptz NOT NULL DEFAULT now(),
    expire_time timestamptz,
    revoke_time timestamptz,
    FOREIGN KEY (tenant, principal) REFERENCES principals
);
CREATE INDEX api_keys_by_principal ON api_keys (tenant, principal);

-- Insert-only. With results and blobs it holds all that a caller or a job wrote, and the salt
-- that ties those to the audit log: to erase an execution is to delete its rows.
CREATE TABLE executions (
    id           uuid PRIMARY KEY,
    create_time  timestamptz NOT NULL,
    batch_id     uuid,
    batch_index  integer NOT NULL,
    tenant       text COLLATE "C" NOT NULL,
    principal    text COLLATE "C" NOT NULL,
    language     text COLLATE "C" NOT NULL,
    end_user     text COLLATE "C" NOT NULL,
    address      text NOT NULL,
    request_id   text COLLATE "C",
    request_hash bytea,          -- tells a repeat from another job under the same request_id
    labels       jsonb,
    salt         bytea NOT NULL,
    limits       bytea NOT NULL, -- sandq.v1.Limits, so that a listing need not read the spec
    spec         bytea NOT NULL  -- sandq.fleet.v1.Spec; empty for a job that was refused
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
    cpus         integer NOT NULL,
    memory_mb    integer NOT NULL,
    attempt      integer NOT NULL DEFAULT 0,  -- the number of the latest attempt
    losses       smallint NOT NULL DEFAULT 0, -- how many attempts count against max_attempts
    max_attempts smallint NOT NULL,
    lane         smallint NOT NULL,           -- 0 interactive, 1 batch
    cancel       boolean NOT NULL DEFAULT false,
    tenant       text COLLATE "C" NOT NULL,
    language     text COLLATE "C" NOT NULL,
    labels       text COLLATE "C" NOT NULL DEFAULT '', -- that its worker must have
    worker       text COLLATE "C" NOT NULL DEFAULT ''  -- empty while it waits
) WITH (
    -- Dead rows lie exactly where the scheduler looks, however long the backlog behind them.
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);
CREATE INDEX queue_waiting ON queue (tenant, lane, id) WHERE worker = '';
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
    closed       boolean NOT NULL DEFAULT false,
    cancelled_by jsonb,   -- an audit actor
    cancel_from  integer, -- the position that a cancel has reached; null once it is through
    UNIQUE (tenant, principal, request_hash)
) WITH (fillfactor = 50);
CREATE INDEX batches_cancelling ON batches (id) WHERE cancel_from IS NOT NULL;

-- Content of up to 1 MiB, compressed with zstd and named by the SHA-256 of its plain bytes.
CREATE TABLE chunks (
    tenant text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    data   bytea NOT NULL,
    PRIMARY KEY (tenant, digest)
);
ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL;

CREATE TABLE blobs (
    tenant text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    chunks bytea[] NOT NULL,
    PRIMARY KEY (tenant, digest)
);

CREATE TABLE uploads (
    id        uuid PRIMARY KEY,
    size      bigint NOT NULL,
    tenant    text COLLATE "C" NOT NULL,
    principal text COLLATE "C" NOT NULL,
    digest    bytea NOT NULL
);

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

-- The scheduler's own tables.

-- Which scheduler is active. One row.
CREATE TABLE lease (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    epoch       bigint NOT NULL DEFAULT 0,
    holder      text NOT NULL DEFAULT '',
    expire_time timestamptz NOT NULL DEFAULT '-infinity',
    -- Being a key is what makes a change of epoch wait for the transactions that checked the old
    -- one, while a renewal waits for nothing.
    UNIQUE (epoch)
);
INSERT INTO lease DEFAULT VALUES;

-- The incarnations of workers that are up or were lately, so that a new scheduler knows what the
-- fleet can run before it has heard from all of it.
CREATE TABLE workers (
    id         uuid PRIMARY KEY,
    heard_time timestamptz NOT NULL DEFAULT now(),
    cpus       integer NOT NULL DEFAULT 0, -- in use
    memory_mb  integer NOT NULL DEFAULT 0, -- in use
    running    integer NOT NULL DEFAULT 0,
    waiting    integer NOT NULL DEFAULT 0,
    phase      smallint NOT NULL DEFAULT 0, -- sandq.fleet.v1.Phase
    offer      bytea NOT NULL               -- sandq.fleet.v1.Offer
) WITH (fillfactor = 30);

-- The workers that an operator has told to drain. Gateways write here, and never to workers.
CREATE TABLE drains (
    worker_id uuid PRIMARY KEY
);
