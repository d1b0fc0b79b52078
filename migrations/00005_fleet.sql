-- The scheduler's own tables.

-- +goose Up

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

-- Every version of a runtime that a worker has offered. The scheduler adds a row as the worker
-- joins, and a gateway then asks for the packages.
CREATE TABLE runtimes (
    name        text COLLATE "C" NOT NULL,
    digest      text COLLATE "C" NOT NULL,
    language    text COLLATE "C" NOT NULL,
    version     bytea NOT NULL,
    source      bytea NOT NULL,
    compiled    boolean NOT NULL,
    packages    bytea, -- a sandq.v1.Runtime with only those
    create_time timestamptz NOT NULL DEFAULT clock_timestamp(),
    offer_time  timestamptz NOT NULL DEFAULT clock_timestamp(), -- when a worker last joined with it
    PRIMARY KEY (name, digest)
);
