-- Who may do what.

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
