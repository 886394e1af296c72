-- Query 3: the auctions of category 10 whose sellers live in California, Idaho or Oregon.
SELECT person.name, person.city, person.state, auction.id
FROM auction JOIN person ON person.id = auction.seller
WHERE auction.category = 10 AND person.state IN ('CA', 'ID', 'OR')
