-- Session windows: each auction's runs of bids with no gap of more than a second.
-- The watermark is 4 seconds behind: later bids are dropped, and the last sessions may stay open.
WITH marked AS (
    SELECT auction, dateTime,
        dateTime - lag(dateTime) OVER (PARTITION BY auction ORDER BY dateTime) > INTERVAL 1 SECOND AS follows_gap
    FROM bid
    WHERE _lateness <= INTERVAL 4 SECOND
), numbered AS (
    SELECT auction, dateTime,
        count(*) FILTER (follows_gap) OVER (PARTITION BY auction ORDER BY dateTime) AS gaps
    FROM marked
)
SELECT auction, min(dateTime) AS since, max(dateTime) AS latest, count(*) AS bids,
    max(dateTime) + INTERVAL 1 SECOND > (SELECT max(dateTime) FROM bid) - INTERVAL 4 SECOND AS _optional
FROM numbered
GROUP BY auction, gaps
