-- What `throng experiment` has found so far.
CREATE TABLE findings (
    experiment TEXT NOT NULL PRIMARY KEY,
    name       TEXT NOT NULL,
    status     TEXT NOT NULL,
    started    INTEGER NOT NULL,
    reason     TEXT NOT NULL,
    findings   TEXT NOT NULL -- JSON
);

CREATE TABLE trials (
    experiment TEXT NOT NULL REFERENCES findings ON DELETE CASCADE,
    number     INTEGER NOT NULL,
    run        TEXT,
    seed       TEXT NOT NULL,
    status     TEXT NOT NULL,
    factors    TEXT NOT NULL, -- JSON
    PRIMARY KEY (experiment, number)
) WITHOUT ROWID;
