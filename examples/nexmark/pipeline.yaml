# Sends Nexmark's events to Kafka, a tenth of them out of order, and checks the answers of a stream
# processor. flink.sql, beside this file, has a job for each observer.
version: 1
seed: 1
start: 2026-01-01T00:00:00Z
include: ["builtin:nexmark"]
params:
  events: 12000
  rate: 200/s
  broker: "127.0.0.1:9092"
  within: 60s
  # The share of the delayed records that come after all their windows have closed. Raise it only if the
  # job's watermark is sure to have moved on by then, as it is with one partition and one worker.
  too_late: 0
outputs:
  person: &events
    to: "kafka://${broker}/person"
    options: { create: true, timestamp: send }
    faults:
      late: { share: 10%, by: "if(chance(too_late), uniform(20s, 25s), uniform(100ms, 2s))" }
  auction: { <<: *events, to: "kafka://${broker}/auction" }
  bid: { <<: *events, to: "kafka://${broker}/bid" }
  # This is no part of the benchmark: a table of where people live, with updates and deletes.
  address: { to: "kafka://${broker}/address", ordered: true, options: { create: true, timestamp: send } }
load:
  persons:
    rate: ${rate / 50}
    for: ${events / rate}
    do: [{ emit: { output: person, value: { ref: nexmark.person } } }]
  auctions:
    rate: ${rate * 3 / 50}
    for: ${events / rate}
    do: [{ emit: { output: auction, value: { ref: nexmark.auction } } }]
  bids:
    rate: ${rate * 46 / 50}
    for: ${events / rate}
    do: [{ emit: { output: bid, value: { ref: nexmark.bid } } }]
  moves:
    rate: ${rate / 10}
    for: ${events / rate}
    with: { id: "${int(1000, 1199)}", state: { choice: [AZ, CA, ID, OR, WA, WY] } }
    do:
      - branch:
          - { weight: 3, do: [{ emit: { output: address, key: "${id}", value: { record: { id: "${id}", state: "${state}" } } } }] }
          - { weight: 1, do: [{ emit: { output: address, key: "${id}", tombstone: true } }] }
observe:
  q0: &results
    from: "kafka://${broker}/q0"
    expect: { sql_file: q0.sql }
    options: { create: true }
    within: ${within}
  q1: { <<: *results, from: "kafka://${broker}/q1", expect: { sql_file: q1.sql } }
  q2: { <<: *results, from: "kafka://${broker}/q2", expect: { sql_file: q2.sql } }
  q3: { <<: *results, from: "kafka://${broker}/q3", expect: { sql_file: q3.sql }, key: id }
  q4: { <<: *results, from: "kafka://${broker}/q4", expect: { sql_file: q4.sql }, key: id, upsert: true }
  q5: { <<: *results, from: "kafka://${broker}/q5", expect: { sql_file: q5.sql } }
  q6: { <<: *results, from: "kafka://${broker}/q6", expect: { sql_file: q6.sql }, key: seller, upsert: true }
  q7: { <<: *results, from: "kafka://${broker}/q7", expect: { sql_file: q7.sql } }
  q8: { <<: *results, from: "kafka://${broker}/q8", expect: { sql_file: q8.sql }, key: [id, stime] }
  hopping: { <<: *results, from: "kafka://${broker}/hopping", expect: { sql_file: hopping.sql }, key: [auction, until] }
  sessions: { <<: *results, from: "kafka://${broker}/sessions", expect: { sql_file: sessions.sql }, key: [auction, since] }
  quiet: { <<: *results, from: "kafka://${broker}/quiet", expect: { sql_file: quiet.sql }, key: auction, upsert: true }
  residents: { <<: *results, from: "kafka://${broker}/residents", expect: { sql_file: residents.sql }, key: state, upsert: true }
