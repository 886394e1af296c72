# The payments and takeovers of fraud.yaml, sent to Kafka, with a pipeline's alerts scored against
# the truth. `run`, beside this file, starts a broker and a Flink job for it.
version: 1
seed: 3
duration: 30s
params: { accounts: 100000, rate: 500/s, thefts: 5/s, within: 35s, broker: "127.0.0.1:9092" }
outputs:
  logins: { to: "kafka://${broker}/logins", options: { create.partitions: 2 } }
  payments:
    to: "kafka://${broker}/payments"
    options: { create.partitions: 2 }
    faults:
      late: { share: 2%, by: "uniform(1s, 30s)" }
      duplicate: 0.5%
observe:
  alerts:
    from: "kafka://${broker}/alerts"
    options: { create: true }
    expect: { label: takeover }
    key: account
    within: ${within}
thresholds:
  - alerts.recall >= 0.98
  - alerts.precision >= 0.98
  - payments.failed == 0
content:
  home: { weighted: { DE: 5, FR: 3, NL: 2 } }
load:
  customers:
    rate: ${rate}
    arrivals: poisson
    with:
      account: ${int(1, accounts)}
      country: { keyed: { key: "${account}", of: { ref: home } } }
    do:
      - emit:
          output: logins
          key: ${account}
          value: { record: { at: "${now}", account: "${account}", country: "${country}" } }
      - wait: exponential(5s)
      - when: chance(0.6)
        emit:
          output: payments
          key: ${account}
          value:
            record: { id: "${uuid()}", at: "${now}", account: "${account}", amount: "${round(lognormal(3, 1), 2)}" }
  thieves:
    rate: ${thefts}
    arrivals: poisson
    with:
      account: ${int(1, accounts)}
    do:
      - emit:
          output: logins
          key: ${account}
          value: { record: { at: "${now}", account: "${account}", country: { choice: [US, BR, AU] } } }
      - wait: uniform(1s, 5s)
      - label: { kind: takeover, key: "${account}" }
      - emit:
          output: payments
          key: ${account}
          value:
            record: { id: "${uuid()}", at: "${now}", account: "${account}", amount: "${round(uniform(400, 900), 2)}" }
