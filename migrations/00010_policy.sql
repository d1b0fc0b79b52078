-- What stands between a submitter and the sandbox.

-- +goose Up

-- Insert-only. A tenant's highest version is in force.
CREATE TABLE policies (
    create_time timestamptz NOT NULL DEFAULT now(),
    version     integer NOT NULL,
    tenant      text COLLATE "C" NOT NULL REFERENCES tenants,
    author      text COLLATE "C" NOT NULL,
    mac         bytea NOT NULL, -- shows that the file is the one that was set
    file        text NOT NULL,
    PRIMARY KEY (tenant, version)
);

-- A job that awaits approval has its queue row in a lane that the scheduler never reads, and here
-- the place that approval gives back to it. The decision is kept only in the audit trail. The row of
-- a job that ends in some other way stays until its time is up.
CREATE TABLE awaiting (
    id          uuid PRIMARY KEY,
    expire_time timestamptz NOT NULL,
    class       bigint NOT NULL,
    lane        smallint NOT NULL
);
CREATE INDEX awaiting_due ON awaiting (expire_time);

-- The names that an open session's calls have bound, while its tenant's policy has rules.
CREATE TABLE session_aliases (
    session_id uuid PRIMARY KEY,
    revision   bigint NOT NULL,
    aliases    bytea NOT NULL
);
