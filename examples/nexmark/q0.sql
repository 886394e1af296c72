-- Query 0: every bid, unchanged.
SELECT auction, bidder, price, dateTime, extra FROM bid
