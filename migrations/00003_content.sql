-- What is too large to ride in a message.

-- +goose Up

-- Content of up to 1 MiB, compressed with zstd and named by the SHA-256 of its plain bytes.
CREATE TABLE chunks (
    tenant text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    data   bytea NOT NULL,
    PRIMARY KEY (tenant, digest)
);
ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL;

CREATE TABLE blobs (
    id     uuid NOT NULL, -- under which it holds its chunks
    tenant text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    chunks bytea[] NOT NULL,
    PRIMARY KEY (tenant, digest)
);

CREATE TABLE uploads (
    id          uuid PRIMARY KEY,
    create_time timestamptz NOT NULL DEFAULT now(),
    size        bigint NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    principal   text COLLATE "C" NOT NULL,
    digest      bytea NOT NULL
);
CREATE INDEX uploads_by_tenant ON uploads (tenant, id);

-- Content stays while it has a row here. Executions, uploads, snapshots and volumes hold blobs.
-- Blobs and drafts hold chunks.
CREATE TABLE holders (
    owner  uuid NOT NULL,
    blob   boolean NOT NULL, -- or else a chunk
    tenant text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    PRIMARY KEY (owner, blob, digest)
);
CREATE INDEX holders_by_content ON holders (digest, tenant, blob);

-- Blobs that are being written.
CREATE TABLE drafts (
    id         uuid PRIMARY KEY,
    touch_time timestamptz NOT NULL DEFAULT now()
);

-- Content that has lost a holder, and may have no other. It can be here twice, so that letting go
-- never waits for anybody.
CREATE TABLE released (
    turn   bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    blob   boolean NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    digest bytea NOT NULL
);
