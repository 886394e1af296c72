-- Query 7: the highest bids of each 10 seconds.
-- The watermark is 4 seconds behind: later bids are dropped, and the last windows may stay open.
WITH windowed AS (
    SELECT *, time_bucket(INTERVAL 10 SECOND, dateTime) + INTERVAL 10 SECOND AS until
    FROM bid
    WHERE _lateness <= INTERVAL 4 SECOND
)
SELECT auction, bidder, price, dateTime, extra,
    until > (SELECT max(dateTime) FROM bid) - INTERVAL 4 SECOND AS _optional
FROM windowed
QUALIFY price = max(price) OVER (PARTITION BY until)
