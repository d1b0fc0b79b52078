-- What the web console needs: its sign-ins, and the totals behind its charts.

-- +goose Up

-- A browser holds a random token. Its row is found by one hash of that, and opened by another.
CREATE TABLE sign_ins (
    id          bytea PRIMARY KEY,
    expire_time timestamptz NOT NULL,
    sealed_key  bytea NOT NULL
);
CREATE INDEX sign_ins_by_expiry ON sign_ins (expire_time);

-- How many of each log's entries are summed up in activity.
CREATE TABLE activity_marks (
    tenant text COLLATE "C" PRIMARY KEY,
    size   bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 30);

-- The executions that ended in a minute or an hour. Gateways derive it from the log in the background.
CREATE TABLE activity (
    start   timestamptz NOT NULL,
    seconds integer NOT NULL,
    tenant  text COLLATE "C" NOT NULL,
    counts  integer[] NOT NULL, -- see store.census
    PRIMARY KEY (tenant, seconds, start)
) WITH (fillfactor = 70);

-- Listing what is rare would otherwise read every execution. An ordinary job enters neither index:
-- the first is for states after FAILED, and the second for languages whose jobs take far longer than it does.
CREATE INDEX results_by_rare_state ON results (state, id) WHERE state > 5;
CREATE INDEX executions_by_rare_language ON executions (tenant, language, id) WHERE language NOT IN ('python', 'javascript', 'bash');
