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
    tenant text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    chunks bytea[] NOT NULL,
    PRIMARY KEY (tenant, digest)
);

CREATE TABLE uploads (
    id        uuid PRIMARY KEY,
    size      bigint NOT NULL,
    tenant    text COLLATE "C" NOT NULL,
    principal text COLLATE "C" NOT NULL,
    digest    bytea NOT NULL
);
