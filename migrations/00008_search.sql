-- What the trail is searched by. All of it is derived, behind the jobs' backs, and only narrows
-- what a query has to read: an entry that is not indexed is read.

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
    size    integer NOT NULL,  -- how many of its entries are indexed; 0 once it is emptied
    slices  integer NOT NULL,  -- in grams
    width   integer NOT NULL,  -- of a slice, in bytes
    tenant  text COLLATE "C" NOT NULL,
    unended uuid[],            -- a sample of its executions that had no result yet
    tally   jsonb NOT NULL,    -- those submitted in it, by principal, language and state
    terms   bigint[] NOT NULL, -- its rows in audit_terms
    sources bytea NOT NULL,    -- which column of grams each entry's code is
    grams   bytea NOT NULL,
    PRIMARY KEY (tenant, block)
);
-- Uncompressed, so that one slice can be read without the rest.
ALTER TABLE audit_blocks ALTER grams SET STORAGE EXTERNAL, ALTER sources SET STORAGE EXTERNAL, ALTER terms SET STORAGE EXTERNAL;
CREATE INDEX audit_blocks_unsettled ON audit_blocks (block) WHERE size = 0 OR unended IS NOT NULL;

-- The entries in a block that have some type, principal, language, state, end user, label or code.
CREATE TABLE audit_terms (
    term   bigint NOT NULL, -- a hash
    block  bigint NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    places bytea NOT NULL,
    PRIMARY KEY (tenant, block, term)
);
