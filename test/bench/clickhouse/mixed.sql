-- Tuned for the mixed workload: every JSON field and metadata item that a query
-- reads is a column of its own, and ids and words have Bloom indexes.
CREATE TABLE IF NOT EXISTS logs (
    ts            DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    app           LowCardinality(String),
    cluster       LowCardinality(String),
    env           LowCardinality(String),
    level         LowCardinality(String),
    pod           LowCardinality(String),
    line          String CODEC(ZSTD(1)),
    trace_id      String CODEC(ZSTD(1)),
    meta          Map(LowCardinality(String), String) CODEC(ZSTD(1)),
    json_trace_id String MATERIALIZED simpleJSONExtractString(line, 'trace_id') CODEC(ZSTD(1)),
    route         LowCardinality(String) MATERIALIZED simpleJSONExtractString(line, 'route'),
    status        UInt16 MATERIALIZED simpleJSONExtractUInt(line, 'status') CODEC(ZSTD(1)),
    duration_ms   Float32 MATERIALIZED simpleJSONExtractFloat(line, 'duration_ms') CODEC(ZSTD(1)),
    user_id       String MATERIALIZED simpleJSONExtractString(line, 'user_id') CODEC(ZSTD(1)),
    provider      LowCardinality(String) MATERIALIZED meta['provider'],
    http_status   UInt16 MATERIALIZED toUInt16OrZero(meta['http_status']) CODEC(ZSTD(1)),
    INDEX by_trace trace_id TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX by_json_trace json_trace_id TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX by_word line TYPE tokenbf_v1(32768, 3, 0) GRANULARITY 1
)
ENGINE = MergeTree
ORDER BY (app, ts)
SETTINGS old_parts_lifetime = 0
