-- Query 5: the auctions with the most bids in the last 10 seconds, every 2 seconds.
-- The watermark is 4 seconds behind: later bids are dropped, and the last windows may stay open.
WITH counted AS (
    SELECT auction, time_bucket(INTERVAL 2 SECOND, dateTime) + to_seconds(2 * hop) AS until, count(*) AS num
    FROM bid, range(1, 6) AS hops(hop)
    WHERE _lateness <= INTERVAL 4 SECOND
    GROUP BY ALL
)
SELECT auction, num, until > (SELECT max(dateTime) FROM bid) - INTERVAL 4 SECOND AS _optional
FROM counted
QUALIFY num = max(num) OVER (PARTITION BY until)
