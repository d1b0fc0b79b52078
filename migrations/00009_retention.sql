-- How long things are kept, and what holds them longer.

-- +goose Up

-- Whatever removes a tenant's record or changes its holds locks this row first. So a hold that has
-- been answered is seen by every removal that commits later.
CREATE TABLE retention (
    tenant            text COLLATE "C" PRIMARY KEY,
    content_period    interval,    -- null is for ever
    entry_period      interval,
    effective_time    timestamptz, -- nothing expires before it
    due_time          timestamptz, -- of the next group of expiry; null without a period
    -- How far this pass has come, and where the next begins.
    last_execution    uuid,
    settled_execution uuid,
    last_entry        bigint NOT NULL DEFAULT -1,
    settled_entry     bigint NOT NULL DEFAULT -1
);
CREATE INDEX retention_due ON retention (due_time) WHERE due_time IS NOT NULL;

-- The legal holds in force. Each covers what matches all of its columns from executions to end_time
-- that are not null.
CREATE TABLE holds (
    id         uuid PRIMARY KEY,
    entry      bigint NOT NULL, -- the index of its hold.created
    tenant     text COLLATE "C" NOT NULL,
    executions uuid[],
    principal  text COLLATE "C",
    end_user   text COLLATE "C",
    labels     jsonb,
    start_time timestamptz,
    end_time   timestamptz,
    creator    text COLLATE "C" NOT NULL,
    reason     text NOT NULL,
    subject    bytea -- the commitment to end_user and labels
);
CREATE INDEX holds_by_tenant ON holds (tenant, id);

-- The entries that record an erasure or an expiry of content. A row that names one has lost its salt
-- and all that a caller or a job wrote, and stays until its own entries expire.
CREATE TABLE removals (
    id    uuid PRIMARY KEY,
    entry bigint NOT NULL
);
ALTER TABLE executions ADD removal uuid;
ALTER TABLE audit_addresses ADD removal uuid;
CREATE INDEX audit_addresses_by_tenant ON audit_addresses (tenant, commitment);

-- Whether any of its executions has gone with its entries.
ALTER TABLE batches ADD expired boolean NOT NULL DEFAULT false;
CREATE INDEX batches_by_tenant ON batches (tenant, id);
CREATE INDEX batches_by_canceller ON batches ((cancelled_by ->> 'address')) WHERE cancelled_by ->> 'address' IS NOT NULL;
