-- A table with deletes: the auctions with at most 5 bids. An auction's sixth bid deletes its row.
SELECT auction, count(*) AS bids FROM bid GROUP BY auction HAVING count(*) <= 5
