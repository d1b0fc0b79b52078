-- What the trail is searched by, and the views for other tools. The index is built in the
-- background, and only narrows what a query has to read: an entry that is not indexed is read.

-- +goose Up

-- How far each log is indexed, and whether a gateway is at work on it.
CREATE TABLE audit_indexes (
    tenant    text COLLATE "C" PRIMARY KEY,
    size      bigint NOT NULL DEFAULT 0,
    claim     bigint NOT NULL DEFAULT 0, -- a block is written only under the latest
    free_time timestamptz NOT NULL DEFAULT '-infinity'
) WITH (fillfactor = 30);

-- A block is 4,096 entries of a log.
CREATE TABLE audit_blocks (
    block   bigint NOT NULL,
    size    integer NOT NULL, -- how many of its entries are indexed; 0 once it is emptied
    slices  integer NOT NULL, -- in grams
    width   integer NOT NULL, -- of a slice, in bytes
    tenant  text COLLATE "C" NOT NULL,
    unended uuid[],           -- a sample of its executions that had no result yet
    tally   jsonb,            -- those submitted in it, by principal, language and state, if all had
    sources bytea NOT NULL,   -- which columns of grams each entry's code has
    grams   bytea NOT NULL,
    runs    bytea NOT NULL,   -- which short texts its code may have
    PRIMARY KEY (tenant, block)
);
-- Uncompressed, so that one slice can be read without the rest.
ALTER TABLE audit_blocks ALTER grams SET STORAGE EXTERNAL, ALTER sources SET STORAGE EXTERNAL, ALTER runs SET STORAGE EXTERNAL;
CREATE INDEX audit_blocks_unsettled ON audit_blocks (block) WHERE size = 0 OR unended IS NOT NULL;

-- The entries in a block that have some type, principal, language, state, end user, label or code.
CREATE TABLE audit_terms (
    term   bigint NOT NULL, -- a hash
    block  bigint NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    places bytea NOT NULL,
    PRIMARY KEY (tenant, block, term)
);

-- Which tenants a database role sees in the views. It sees none until it is listed here.
CREATE TABLE audit_readers (
    reader name NOT NULL,
    tenant text COLLATE "C" NOT NULL REFERENCES tenants,
    PRIMARY KEY (reader, tenant)
);

CREATE SCHEMA trail;

-- Whoever can read the tables themselves has nothing to learn from the views.
CREATE VIEW trail.tenants WITH (security_barrier) AS
SELECT name FROM tenants
WHERE has_table_privilege('audit_entries'::regclass, 'SELECT')
   OR EXISTS (SELECT FROM audit_readers WHERE reader = current_user AND tenant = tenants.name);

CREATE VIEW trail.entries WITH (security_barrier) AS
SELECT tenant, index, time, type, execution_id, body::jsonb AS entry, body
FROM audit_entries WHERE tenant IN (SELECT name FROM trail.tenants);

-- The bytes of a field of a protobuf message, or null if a field that is a number comes before it.
-- +goose StatementBegin
CREATE FUNCTION trail.field(message bytea, number integer) RETURNS bytea
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    at integer := 0;
    tag integer;
    size integer;
BEGIN
    WHILE at < length(message) LOOP
        tag := get_byte(message, at);
        EXIT WHEN tag & 7 <> 2;
        size := 0;
        FOR shift IN 0..28 BY 7 LOOP
            at := at + 1;
            size := size | ((get_byte(message, at) & 127) << shift);
            EXIT WHEN get_byte(message, at) < 128;
        END LOOP;
        IF tag >> 3 = number THEN
            RETURN substring(message FROM at + 2 FOR size);
        END IF;
        at := at + 1 + size;
    END LOOP;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE VIEW trail.executions WITH (security_barrier) AS
SELECT e.tenant, e.id, e.create_time, r.finish_time, e.principal, e.language,
       (ARRAY['AWAITING_APPROVAL', 'QUEUED', 'RUNNING', 'SUCCEEDED', 'FAILED', 'TIMED_OUT', 'MEMORY_EXCEEDED',
              'OUTPUT_EXCEEDED', 'COMPILE_FAILED', 'REJECTED', 'CANCELLED', 'LOST'])[r.state] AS state,
       r.attempt, nullif(r.worker, '') AS worker, e.batch_id, length(e.salt) = 0 AS erased,
       nullif(e.address, '') AS address, nullif(e.end_user, '') AS end_user, e.labels,
       trail.field(content, 1) AS code,
       encode(coalesce(trail.field(content, 2), sha256(trail.field(content, 1))), 'hex') AS code_sha256
FROM executions e LEFT JOIN results r USING (id), LATERAL (SELECT trail.field(e.spec, 2) AS content) code
WHERE e.tenant IN (SELECT name FROM trail.tenants);

GRANT USAGE ON SCHEMA trail TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA trail TO PUBLIC;
