-- Query 4: the mean winning price in each category, rounded down.
-- The winning price is the highest bid that was made while the auction was open.
WITH sale AS (
    SELECT auction.id, auction.category, max(bid.price) AS price
    FROM auction JOIN bid ON bid.auction = auction.id
    WHERE bid.dateTime BETWEEN auction.dateTime AND auction.expires
    GROUP BY ALL
)
SELECT category AS id, (sum(price) // count(*))::BIGINT AS "final" FROM sale GROUP BY category
