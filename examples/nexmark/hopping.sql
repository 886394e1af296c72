-- Hopping windows: each auction's bids in the last 6 seconds, every 2 seconds.
-- The watermark is 4 seconds behind: later bids are dropped, and the last windows may stay open.
WITH counted AS (
    SELECT auction, time_bucket(INTERVAL 2 SECOND, dateTime) + to_seconds(2 * hop) AS until,
        count(*) AS bids, max(price) AS highest
    FROM bid, range(1, 4) AS hops(hop)
    WHERE _lateness <= INTERVAL 4 SECOND
    GROUP BY ALL
)
SELECT *, until > (SELECT max(dateTime) FROM bid) - INTERVAL 4 SECOND AS _optional FROM counted
