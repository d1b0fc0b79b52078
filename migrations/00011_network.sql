-- What jobs are let reach and know.

-- +goose Up

CREATE TABLE secrets (
    tenant      text COLLATE "C" NOT NULL,
    name        text COLLATE "C" NOT NULL,
    sealed      bytea NOT NULL, -- with the keyring's key, for this tenant and name alone
    update_time timestamptz NOT NULL,
    PRIMARY KEY (tenant, name)
);

-- What opens the commitments of a connection's entry. It goes with its execution's content. Each has
-- a salt of its own, so that the trail does not show which connections went to one host.
CREATE TABLE connections (
    execution_id uuid NOT NULL,
    number       bigint NOT NULL,
    attempt      integer NOT NULL,
    salt         bytea NOT NULL,
    destination  text NOT NULL,
    resolved     text NOT NULL,
    PRIMARY KEY (execution_id, attempt, number)
);
