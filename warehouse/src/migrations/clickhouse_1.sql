-- ClickHouse has no transactions. Each row carries the attempt that delivered it, and shows only if
-- that is the one committed attempt of its batch: $SHOWN stands for that test, and $DB for the database.

CREATE TABLE IF NOT EXISTS $DB.commits (run String, batch String, attempt UInt64)
ENGINE = MergeTree() ORDER BY (run, batch);

CREATE TABLE IF NOT EXISTS $DB.run_rows (
    run String, name String, seed String, release String, status String, started Int64, finished Nullable(Int64),
    scenario_start Int64, paced UInt8, settings String, summary Nullable(String), experiment Nullable(String),
    version Int64, attempt UInt64
) ENGINE = MergeTree() ORDER BY run;

CREATE TABLE IF NOT EXISTS $DB.source_rows (run String, position Int64, name String, text String, attempt UInt64)
ENGINE = MergeTree() ORDER BY run;

CREATE TABLE IF NOT EXISTS $DB.workload_rows (run String, position Int64, name String, kind String, amount Nullable(Float64), attempt UInt64)
ENGINE = MergeTree() ORDER BY run;

CREATE TABLE IF NOT EXISTS $DB.net_rows (run String, name String, drawing String, attempt UInt64)
ENGINE = MergeTree() ORDER BY run;

CREATE TABLE IF NOT EXISTS $DB.node_rows (run String, name String, tags String, workers Int64, attempt UInt64)
ENGINE = MergeTree() ORDER BY run;

CREATE TABLE IF NOT EXISTS $DB.change_rows (run String, time Int64, elapsed Int64, change String, attempt UInt64)
ENGINE = MergeTree() ORDER BY run;

CREATE TABLE IF NOT EXISTS $DB.import_rows (
    id Int64, run String, file String, host String, size Int64, hash String, settings String, samples Int64, attempt UInt64
) ENGINE = MergeTree() ORDER BY run;

CREATE TABLE IF NOT EXISTS $DB.overview_rows (
    run String, host String, resource String, instance String, metric String, samples Int64, earliest Int64, latest Int64,
    overview String, table_name String, import Int64, attempt UInt64
) ENGINE = MergeTree() ORDER BY run;

CREATE TABLE IF NOT EXISTS $DB.histogram_rows (
    run String, host String, resource String, instance String, metric String, nanos Int64, encoded String, attempt UInt64
) ENGINE = MergeTree() ORDER BY (run, resource, instance, metric, host, nanos);

CREATE TABLE IF NOT EXISTS $DB.measurement_rows (
    run String, host String, resource String, instance String, metric String, nanos Int64, value Float64, import Int64, attempt UInt64
) ENGINE = MergeTree() ORDER BY (run, resource, instance, metric, host, nanos);

CREATE TABLE IF NOT EXISTS $DB.sample_rows AS $DB.measurement_rows ENGINE = Merge($DB, '^(measurement_rows|resource_.*)$');

CREATE VIEW IF NOT EXISTS $DB.runs AS
SELECT run AS id, name, seed, release, status, started, finished, scenario_start, paced, settings, summary, experiment
FROM (SELECT * FROM $DB.run_rows WHERE $SHOWN ORDER BY version DESC LIMIT 1 BY run);

CREATE VIEW IF NOT EXISTS $DB.experiments AS
SELECT name, min(begun) AS started FROM (SELECT assumeNotNull(experiment) AS name, started AS begun FROM $DB.run_rows WHERE isNotNull(experiment) AND $SHOWN) GROUP BY name;

CREATE VIEW IF NOT EXISTS $DB.sources AS SELECT run, position, name, text FROM $DB.source_rows WHERE $SHOWN;

CREATE VIEW IF NOT EXISTS $DB.workloads AS SELECT run, position, name, kind, amount FROM $DB.workload_rows WHERE $SHOWN;

CREATE VIEW IF NOT EXISTS $DB.nets AS SELECT run, name, drawing FROM $DB.net_rows WHERE $SHOWN;

CREATE VIEW IF NOT EXISTS $DB.nodes AS SELECT run, name, tags, workers FROM $DB.node_rows WHERE $SHOWN;

CREATE VIEW IF NOT EXISTS $DB.changes AS SELECT run, time, elapsed, change FROM $DB.change_rows WHERE $SHOWN;

CREATE VIEW IF NOT EXISTS $DB.imports AS SELECT id, run, file, host, size, hash, settings, samples FROM $DB.import_rows WHERE $SHOWN;

CREATE VIEW IF NOT EXISTS $DB.imported AS
SELECT run, host, resource, instance, metric, samples, earliest, latest, overview FROM $DB.overview_rows WHERE $SHOWN;

CREATE VIEW IF NOT EXISTS $DB.resources AS SELECT DISTINCT resource AS name, table_name FROM $DB.overview_rows WHERE $SHOWN;

CREATE VIEW IF NOT EXISTS $DB.distributions AS
SELECT run, host, resource, instance, metric, nanos / 1e9 AS time, encoded FROM $DB.histogram_rows WHERE $SHOWN;

CREATE VIEW IF NOT EXISTS $DB.measured AS
SELECT run, host, resource, instance, metric, nanos / 1e9 AS time, value FROM $DB.measurement_rows WHERE $SHOWN;

CREATE VIEW IF NOT EXISTS $DB.samples AS
SELECT run, host, resource, instance, metric, nanos / 1e9 AS time, value FROM $DB.sample_rows WHERE $SHOWN;

INSERT INTO $DB.throng_schema VALUES (1)
