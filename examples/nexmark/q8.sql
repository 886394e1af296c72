-- Query 8: the people who joined and opened an auction within the same 10 seconds.
-- The watermark is 4 seconds behind: later records are dropped, and the last windows may stay open.
WITH joined AS (
    SELECT id, name, time_bucket(INTERVAL 10 SECOND, dateTime) AS stime
    FROM person
    WHERE _lateness <= INTERVAL 4 SECOND
), opened AS (
    SELECT seller AS id, time_bucket(INTERVAL 10 SECOND, dateTime) AS stime
    FROM auction
    WHERE _lateness <= INTERVAL 4 SECOND
), watermark AS (
    SELECT least((SELECT max(dateTime) FROM person), (SELECT max(dateTime) FROM auction)) - INTERVAL 4 SECOND AS reached
)
SELECT id, name, stime, stime + INTERVAL 10 SECOND > (SELECT reached FROM watermark) AS _optional
FROM joined SEMI JOIN opened USING (id, stime)
