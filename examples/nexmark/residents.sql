-- An input with deletes: how many people live in each state, by the last address of each.
WITH latest AS (
    SELECT state, _tombstone FROM address
    QUALIFY row_number() OVER (PARTITION BY _key ORDER BY _sent DESC, _worker DESC, _sequence DESC) = 1
)
SELECT state, count(*) AS people FROM latest WHERE NOT _tombstone GROUP BY state
