# 100,000 values through one cluster pool. Each push and each pop emits a record, so that the
# records count the operations.
version: 1
seed: 1
pools:
  jobs: { scope: cluster }
outputs:
  operations: { to: "null:" }
load:
  makers:
    rate: 100000/s
    for: 1s
    do:
      - emit: { output: operations, value: { push: { pool: jobs, value: "${uuid()}" } } }
  takers:
    rate: 100000/s
    for: 1s
    do:
      - emit: { output: operations, value: { pop: { pool: jobs } } }
