-- Here `run` is the experiment's id, since batches and removal go by that column.

CREATE TABLE IF NOT EXISTS $DB.finding_rows (
    run String, name String, status String, started Int64, reason String, findings String, version Int64, attempt UInt64
) ENGINE = MergeTree() ORDER BY run;

CREATE TABLE IF NOT EXISTS $DB.trial_rows (
    run String, number Int64, own_run Nullable(String), seed String, status String, factors String, version Int64, attempt UInt64
) ENGINE = MergeTree() ORDER BY run;

CREATE VIEW IF NOT EXISTS $DB.findings AS
SELECT run AS experiment, name, status, started, reason, findings
FROM (SELECT * FROM $DB.finding_rows WHERE $SHOWN ORDER BY version DESC LIMIT 1 BY run);

CREATE VIEW IF NOT EXISTS $DB.trials AS
SELECT experiment, number, own_run AS run, seed, status, factors
FROM (SELECT run AS experiment, number, own_run, seed, status, factors, version FROM $DB.trial_rows WHERE $SHOWN ORDER BY version DESC LIMIT 1 BY experiment, number);

INSERT INTO $DB.throng_schema VALUES (2)
