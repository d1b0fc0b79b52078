-- The Merkle tree over each log, and its signed heads. Nothing here is taken on trust: whoever reads
-- it checks it against a signature.

-- +goose Up

-- The latest seal of each tenant's log, and of the system log.
CREATE TABLE audit_seals (
    size      bigint NOT NULL DEFAULT 0,
    seal_time timestamptz,
    log       text COLLATE "C" PRIMARY KEY,
    note      text NOT NULL DEFAULT '', -- a C2SP checkpoint; empty until the first
    fault     text NOT NULL DEFAULT ''  -- why sealing has stopped
) WITH (fillfactor = 50);
CREATE INDEX audit_seals_stopped ON audit_seals (log) WHERE fault <> '';

-- Up to 256 hashes a row: at level 0 those of entries, and above that those of the full tiles one
-- level down. A tile only grows. The hashes of expired entries stay.
CREATE TABLE audit_tiles (
    number bigint NOT NULL,
    level  smallint NOT NULL,
    log    text COLLATE "C" NOT NULL,
    hashes bytea NOT NULL,
    PRIMARY KEY (log, level, number)
) WITH (
    -- Each seal replaces the last tiles of its log.
    autovacuum_vacuum_scale_factor = 0.01,
    toast.autovacuum_vacuum_scale_factor = 0.01
);
ALTER TABLE audit_tiles ALTER hashes SET STORAGE EXTERNAL;

-- The system log, which records the heads of the others. An entry that lists them all makes those
-- before it needless, and only their hashes stay.
CREATE TABLE audit_system_entries (
    index bigint PRIMARY KEY,
    body  text NOT NULL
);

-- Each retired signing key's signed word for its successor. From these a server that has yet to
-- get the new keyring learns to verify the seals of those that have it.
CREATE TABLE audit_handovers (
    ordinal integer PRIMARY KEY,
    note    text NOT NULL
);
