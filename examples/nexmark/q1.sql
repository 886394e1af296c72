-- Query 1: every bid, with its price in euros. The product is a decimal, so it is compared exactly.
SELECT auction, bidder, price * 0.908 AS price, dateTime, extra FROM bid
