-- +goose Up

-- One row. Every change takes the next version, and holds this row's lock until it commits.
CREATE TABLE counter (
    version BIGINT NOT NULL,
    -- The newest removal whose section row is gone. An older snapshot cannot be brought up to date.
    purged  BIGINT NOT NULL
);
INSERT INTO counter VALUES (0, 0);

-- How far each partition of the journal is in stripes.
CREATE TABLE positions (
    partition_id BIGINT PRIMARY KEY,
    topic        TEXT COLLATE "C" NOT NULL,
    next_offset  BIGINT NOT NULL,
    epoch        BIGINT NOT NULL
);

-- Every object that may be in the store.
CREATE TABLE objects (
    object_key TEXT COLLATE "C" PRIMARY KEY,
    state      TEXT COLLATE "C" NOT NULL, -- registered, live, retired or doomed
    size       BIGINT NOT NULL,
    changed_at BIGINT NOT NULL
);
CREATE INDEX objects_unused ON objects (changed_at) WHERE state <> 'live';

CREATE TABLE sections (
    id           BIGINT PRIMARY KEY, -- rises with the version that added it
    object_key   TEXT COLLATE "C" NOT NULL,
    tenant       TEXT COLLATE "C" NOT NULL,
    app          BYTEA NOT NULL,
    index_offset BIGINT NOT NULL,
    index_length BIGINT NOT NULL,
    min_time     BIGINT NOT NULL,
    max_time     BIGINT NOT NULL,
    row_count    BIGINT NOT NULL,
    line_bytes   BIGINT NOT NULL,
    stored_bytes BIGINT NOT NULL,
    min_offset   BIGINT NOT NULL,
    max_offset   BIGINT NOT NULL,
    version      BIGINT NOT NULL,
    removed      BIGINT -- the version that replaced it
);
CREATE INDEX sections_object ON sections (object_key);
CREATE INDEX sections_removed ON sections (removed) WHERE removed IS NOT NULL;

-- The ids of each commit's batches, while they are within the dedupe window.
CREATE TABLE batch_ids (
    partition_id BIGINT NOT NULL,
    version      BIGINT NOT NULL,
    newest       BIGINT NOT NULL,
    ids          BYTEA NOT NULL,
    PRIMARY KEY (partition_id, version)
);

-- Small protobuf messages that services keep: tokens, settings, rules and the like.
CREATE TABLE documents (
    kind     TEXT COLLATE "C" NOT NULL,
    tenant   TEXT COLLATE "C" NOT NULL,
    name     BYTEA NOT NULL,
    revision BIGINT NOT NULL,
    body     BYTEA NOT NULL,
    PRIMARY KEY (kind, tenant, name)
);

-- Who is alive, and who does a job that only one should.
CREATE TABLE leases (
    kind    TEXT COLLATE "C" NOT NULL,
    name    BYTEA NOT NULL,
    holder  TEXT COLLATE "C" NOT NULL,
    expires BIGINT NOT NULL,
    body    BYTEA NOT NULL,
    PRIMARY KEY (kind, name)
);
