-- Times in tables are nanoseconds since the Unix epoch.

CREATE TABLE runs (
    id             TEXT NOT NULL PRIMARY KEY,
    name           TEXT NOT NULL,
    seed           TEXT NOT NULL, -- decimal, because SQLite's integers stop at 2^63 - 1
    release        TEXT NOT NULL,
    status         TEXT NOT NULL,
    started        INTEGER NOT NULL,
    finished       INTEGER,
    scenario_start INTEGER NOT NULL,
    paced          INTEGER NOT NULL,
    settings       TEXT NOT NULL, -- JSON
    summary        TEXT           -- JSON
);

CREATE TABLE sources (
    run      TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    name     TEXT NOT NULL,
    text     TEXT NOT NULL,
    PRIMARY KEY (run, position)
);

CREATE TABLE nodes (
    run     TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    name    TEXT NOT NULL,
    tags    TEXT NOT NULL, -- a JSON array
    workers INTEGER NOT NULL,
    PRIMARY KEY (run, name)
) WITHOUT ROWID;

CREATE TABLE changes (
    run     TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    time    INTEGER NOT NULL, -- when it was asked for
    elapsed INTEGER NOT NULL, -- scenario time from the beginning at which it took effect
    change  TEXT NOT NULL
);
CREATE INDEX changes_by_run ON changes (run);

CREATE TABLE reports (
    run    TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    host   TEXT NOT NULL,
    number INTEGER NOT NULL,
    time   INTEGER NOT NULL,
    PRIMARY KEY (run, host, number)
) WITHOUT ROWID;

-- Names are stored once here, which keeps each measurement to four numbers.
CREATE TABLE series (
    id       INTEGER PRIMARY KEY,
    run      TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    host     TEXT NOT NULL,
    resource TEXT NOT NULL,
    instance TEXT NOT NULL,
    metric   TEXT NOT NULL,
    UNIQUE (run, resource, instance, metric, host)
);

-- Stored in key order, so that reading a series is one range scan.
CREATE TABLE measurements (
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    report INTEGER NOT NULL, -- reports.number
    time   INTEGER NOT NULL,
    value  REAL,             -- SQLite stores NaN as NULL
    PRIMARY KEY (series, report)
) WITHOUT ROWID;

CREATE TABLE histograms (
    series  INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    report  INTEGER NOT NULL, -- reports.number
    time    INTEGER NOT NULL,
    encoded BLOB NOT NULL     -- HdrHistogram V2, of nanoseconds
);
CREATE INDEX histograms_by_series ON histograms (series, report);

-- CROSS JOIN fixes the order: find the series first, and never scan every measurement.
CREATE VIEW samples (run, host, resource, instance, metric, time, value) AS
SELECT s.run, s.host, s.resource, s.instance, s.metric, m.time / 1e9, m.value
FROM series AS s CROSS JOIN measurements AS m ON m.series = s.id;
