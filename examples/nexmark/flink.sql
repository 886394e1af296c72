-- Flink SQL jobs that pipeline.yaml finds correct. The topics person, auction, bid and address must exist.

SET 'table.local-time-zone' = 'UTC';

-- These two tables only hold the options that the others share.
CREATE TABLE stream_options WITH (
    'connector' = 'kafka',
    'properties.bootstrap.servers' = '127.0.0.1:9092',
    'properties.linger.ms' = '100',
    'scan.startup.mode' = 'earliest-offset',
    'scan.watermark.emit.strategy' = 'on-event',
    'format' = 'json',
    'json.timestamp-format.standard' = 'ISO-8601'
);
CREATE TABLE upsert_options WITH (
    'connector' = 'upsert-kafka',
    'properties.bootstrap.servers' = '127.0.0.1:9092',
    'properties.linger.ms' = '100',
    'key.format' = 'json',
    'value.format' = 'json'
);

CREATE TABLE person (
    id BIGINT, name STRING, city STRING, state STRING, `dateTime` TIMESTAMP_LTZ(3),
    WATERMARK FOR `dateTime` AS `dateTime` - INTERVAL '4' SECOND
) WITH ('topic' = 'person') LIKE stream_options;

CREATE TABLE auction (
    id BIGINT, seller BIGINT, category BIGINT, `dateTime` TIMESTAMP_LTZ(3), expires TIMESTAMP_LTZ(3),
    WATERMARK FOR `dateTime` AS `dateTime` - INTERVAL '4' SECOND
) WITH ('topic' = 'auction') LIKE stream_options;

CREATE TABLE bid (
    auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` TIMESTAMP_LTZ(3), extra STRING,
    WATERMARK FOR `dateTime` AS `dateTime` - INTERVAL '4' SECOND
) WITH ('topic' = 'bid') LIKE stream_options;

CREATE TABLE address (person STRING, state STRING, PRIMARY KEY (person) NOT ENFORCED)
WITH ('topic' = 'address', 'key.format' = 'raw', 'value.fields-include' = 'EXCEPT_KEY') LIKE upsert_options;

CREATE TABLE q0 (auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` TIMESTAMP_LTZ(3), extra STRING)
WITH ('topic' = 'q0') LIKE stream_options;
INSERT INTO q0 SELECT auction, bidder, price, `dateTime`, extra FROM bid;

CREATE TABLE q1 (auction BIGINT, bidder BIGINT, price DECIMAL(23, 3), `dateTime` TIMESTAMP_LTZ(3), extra STRING)
WITH ('topic' = 'q1') LIKE stream_options;
INSERT INTO q1 SELECT auction, bidder, price * 0.908, `dateTime`, extra FROM bid;

CREATE TABLE q2 (auction BIGINT, price BIGINT) WITH ('topic' = 'q2') LIKE stream_options;
INSERT INTO q2 SELECT auction, price FROM bid WHERE auction % 123 = 0;

CREATE TABLE q3 (name STRING, city STRING, state STRING, id BIGINT) WITH ('topic' = 'q3') LIKE stream_options;
INSERT INTO q3
SELECT p.name, p.city, p.state, a.id
FROM person p JOIN auction a ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('CA', 'ID', 'OR');

CREATE TABLE q4 (id BIGINT, `final` BIGINT, PRIMARY KEY (id) NOT ENFORCED) WITH ('topic' = 'q4') LIKE upsert_options;
INSERT INTO q4
SELECT category, AVG(price)
FROM (
    SELECT a.category, MAX(b.price) AS price
    FROM auction a JOIN bid b ON b.auction = a.id
    WHERE b.`dateTime` >= a.`dateTime` AND b.`dateTime` <= a.expires
    GROUP BY a.id, a.category
)
GROUP BY category;

CREATE TABLE q5 (auction BIGINT, num BIGINT) WITH ('topic' = 'q5') LIKE stream_options;
INSERT INTO q5
WITH counted AS (
    SELECT auction, window_start, window_end, COUNT(*) AS num
    FROM HOP(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
    GROUP BY auction, window_start, window_end
), most AS (
    SELECT window_start, window_end, num
    FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY num DESC) AS place FROM counted)
    WHERE place = 1
)
SELECT c.auction, c.num
FROM counted c JOIN most m ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.num = m.num;

CREATE TABLE q6 (seller BIGINT, avg_price BIGINT, PRIMARY KEY (seller) NOT ENFORCED)
WITH ('topic' = 'q6') LIKE upsert_options;
INSERT INTO q6
WITH sale AS (
    SELECT a.id, a.seller, a.expires, MAX(b.price) AS price
    FROM auction a JOIN bid b ON b.auction = a.id
    WHERE b.`dateTime` >= a.`dateTime` AND b.`dateTime` <= a.expires
    GROUP BY a.id, a.seller, a.expires
)
SELECT seller, AVG(price)
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) AS place FROM sale)
WHERE place <= 10
GROUP BY seller;

CREATE TABLE q7 (auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` TIMESTAMP_LTZ(3), extra STRING)
WITH ('topic' = 'q7') LIKE stream_options;
INSERT INTO q7
WITH windowed AS (
    SELECT * FROM TUMBLE(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND)
), highest AS (
    SELECT window_start, window_end, MAX(price) AS price FROM windowed GROUP BY window_start, window_end
)
SELECT b.auction, b.bidder, b.price, b.`dateTime`, b.extra
FROM windowed b JOIN highest h ON b.window_start = h.window_start AND b.window_end = h.window_end AND b.price = h.price;

CREATE TABLE q8 (id BIGINT, name STRING, stime TIMESTAMP(3)) WITH ('topic' = 'q8') LIKE stream_options;
INSERT INTO q8
WITH joined AS (
    SELECT id, name, window_start, window_end
    FROM TUMBLE(TABLE person, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND)
    GROUP BY id, name, window_start, window_end
), opened AS (
    SELECT seller, window_start, window_end
    FROM TUMBLE(TABLE auction, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND)
    GROUP BY seller, window_start, window_end
)
SELECT p.id, p.name, p.window_start
FROM joined p JOIN opened a ON p.window_start = a.window_start AND p.window_end = a.window_end AND p.id = a.seller;

CREATE TABLE hopping (auction BIGINT, `until` TIMESTAMP(3), bids BIGINT, highest BIGINT)
WITH ('topic' = 'hopping') LIKE stream_options;
INSERT INTO hopping
SELECT auction, window_end, COUNT(*), MAX(price)
FROM HOP(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '2' SECOND, INTERVAL '6' SECOND)
GROUP BY auction, window_start, window_end;

CREATE TABLE sessions (auction BIGINT, since TIMESTAMP(3), latest TIMESTAMP_LTZ(3), bids BIGINT)
WITH ('topic' = 'sessions') LIKE stream_options;
INSERT INTO sessions
SELECT auction, window_start, MAX(`dateTime`), COUNT(*)
FROM SESSION(TABLE bid PARTITION BY auction, DESCRIPTOR(`dateTime`), INTERVAL '1' SECOND)
GROUP BY auction, window_start, window_end;

CREATE TABLE quiet (auction BIGINT, bids BIGINT, PRIMARY KEY (auction) NOT ENFORCED)
WITH ('topic' = 'quiet') LIKE upsert_options;
INSERT INTO quiet SELECT auction, COUNT(*) FROM bid GROUP BY auction HAVING COUNT(*) <= 5;

CREATE TABLE residents (state STRING, people BIGINT, PRIMARY KEY (state) NOT ENFORCED)
WITH ('topic' = 'residents') LIKE upsert_options;
INSERT INTO residents SELECT state, COUNT(*) FROM address GROUP BY state;
