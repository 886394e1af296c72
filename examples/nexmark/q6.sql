-- Query 6: each seller's mean winning price, rounded down, over the 10 sales that close last.
-- Of auctions that close together, the one with the higher id counts as the later.
WITH sale AS (
    SELECT auction.id, auction.seller, auction.expires, max(bid.price) AS price
    FROM auction JOIN bid ON bid.auction = auction.id
    WHERE bid.dateTime BETWEEN auction.dateTime AND auction.expires
    GROUP BY ALL
), latest AS (
    SELECT seller, price FROM sale
    QUALIFY row_number() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) <= 10
)
SELECT seller, (sum(price) // count(*))::BIGINT AS avg_price FROM latest GROUP BY seller
