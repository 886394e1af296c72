# Payments of a million accounts, judged by a join and a group-by. benches/sql_checks.py writes the results.
version: 1
seed: 1
params: { payments: 9000000 }
outputs:
  accounts: { to: "null:" }
  payments: { to: "null:" }
load:
  accounts:
    count: 1000000
    do: [emit: { output: accounts, value: { record: { id: "${index}", region: "${index % 50}" } } }]
  payments:
    count: ${payments}
    do:
      - emit:
          output: payments
          value:
            record:
              id: ${uuid()}
              paid: ${now}
              account: ${index % 1000000}
              cents: ${index % 1000000 % 997 + floor(index / 1000000)}
observe:
  totals:
    from: file:totals.jsonl
    key: account
    within: 5s
    expect:
      sql: |
        SELECT account, region, count(*) AS n, sum(cents) AS cents
        FROM payments JOIN accounts ON account = accounts.id GROUP BY ALL
