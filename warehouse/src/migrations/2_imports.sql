CREATE TABLE experiments (
    name    TEXT NOT NULL PRIMARY KEY,
    started INTEGER NOT NULL
) WITHOUT ROWID;

ALTER TABLE runs ADD COLUMN experiment TEXT REFERENCES experiments;

-- A run's load entries.
CREATE TABLE workloads (
    run      TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    name     TEXT NOT NULL,
    kind     TEXT NOT NULL, -- rate, count, replay or central
    amount   REAL,          -- actors a second in its first second, or actors
    PRIMARY KEY (run, position)
) WITHOUT ROWID;

CREATE TABLE nets (
    run     TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    name    TEXT NOT NULL,
    drawing TEXT NOT NULL, -- SVG
    PRIMARY KEY (run, name)
);

-- The table that holds each resource's imported values.
CREATE TABLE resources (
    name       TEXT NOT NULL PRIMARY KEY,
    table_name TEXT NOT NULL UNIQUE
) WITHOUT ROWID;

CREATE TABLE imports (
    id       INTEGER PRIMARY KEY,
    run      TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    file     TEXT NOT NULL,
    host     TEXT NOT NULL,
    size     INTEGER NOT NULL,
    hash     TEXT NOT NULL, -- BLAKE3
    settings TEXT NOT NULL,
    samples  INTEGER NOT NULL
);
CREATE INDEX imports_by_run ON imports (run);

CREATE TABLE overviews (
    series   INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    import   INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
    samples  INTEGER NOT NULL,
    earliest INTEGER NOT NULL,
    latest   INTEGER NOT NULL,
    overview TEXT NOT NULL, -- JSON, or empty for a short series
    PRIMARY KEY (series, import)
);
CREATE INDEX overviews_by_import ON overviews (import);

-- Only a spool uses these: what ClickHouse has yet to take.
CREATE TABLE outbox (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    run   TEXT NOT NULL,
    batch TEXT NOT NULL
);
CREATE TABLE outbox_rows (
    outbox INTEGER NOT NULL REFERENCES outbox ON DELETE CASCADE,
    target TEXT NOT NULL,
    content TEXT NOT NULL -- TabSeparated
);
CREATE INDEX outbox_rows_in_order ON outbox_rows (outbox);

CREATE VIEW measured (run, host, resource, instance, metric, time, value) AS
SELECT s.run, s.host, s.resource, s.instance, s.metric, m.time / 1e9, m.value
FROM series AS s CROSS JOIN measurements AS m ON m.series = s.id;

CREATE VIEW distributions (run, host, resource, instance, metric, time, encoded) AS
SELECT s.run, s.host, s.resource, s.instance, s.metric, h.time / 1e9, hex(h.encoded)
FROM series AS s CROSS JOIN histograms AS h ON h.series = s.id;

CREATE VIEW imported (run, host, resource, instance, metric, samples, earliest, latest, overview) AS
SELECT s.run, s.host, s.resource, s.instance, s.metric, o.samples, o.earliest, o.latest, o.overview
FROM series AS s CROSS JOIN overviews AS o ON o.series = s.id;
