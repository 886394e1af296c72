# A database's changes in Debezium's form: each row is created, updated, and perhaps deleted with a tombstone.
version: 1
seed: 1
start: 2026-01-01T00:00:00Z
duration: 2m
include: ["builtin:people"]
outputs:
  customers: { to: "file:customers.jsonl", ordered: true }
  orders: { to: "file:orders.jsonl", ordered: true }
  items: { to: "file:items.jsonl", ordered: true }
content:
  key: "${{id: row.id}}"
  created: "${{op: 'c', before: null, after: row, ts_ms: millis(now)}}"
  updated: "${{op: 'u', before: row, after: merge(row, change), ts_ms: millis(now)}}"
  deleted: "${{op: 'd', before: row, after: null, ts_ms: millis(now)}}"
load:
  customers:
    rate: 20/s
    with: { row: "${{id: index, email: ref(people.email), tier: 0}}", change: { record: { tier: 1 } } }
    do:
      - emit: { output: customers, key: { ref: key }, value: { ref: created } }
      - each: 1 + poisson(2)
        as: n
        do:
          - wait: exponential(3s)
          - spawn:
              with: { row: "${{id: index * 1000 + n, customer: index, status: 'NEW'}}" }
              do:
                - emit: { output: orders, key: { ref: key }, value: { ref: created } }
                - set: { items: { repeat: { times: "${int(1, 3)}", as: i, of: "${{id: row.id * 10 + i, order: row.id, qty: int(1, 5)}}" } } }
                - { each: items, as: row, do: [emit: { output: items, key: { ref: key }, value: { ref: created } }] }
                - each: ["${{status: 'PAID'}}", "${{status: 'SHIPPED'}}"]
                  as: change
                  do:
                    - wait: exponential(1s)
                    - emit: { output: orders, key: { ref: key }, value: { ref: updated } }
                    - set: { row: "${merge(row, change)}" }
                - when: chance(0.2)
                  do:
                    - wait: 1s
                    - each: items
                      as: row
                      do:
                        - emit: { output: items, key: { ref: key }, value: { ref: deleted } }
                        - emit: { output: items, key: { ref: key }, tombstone: true }
                    - emit: { output: orders, key: { ref: key }, value: { ref: deleted } }
                    - emit: { output: orders, key: { ref: key }, tombstone: true }
      - wait: 1s
      - emit: { output: customers, key: { ref: key }, value: { ref: updated } }
