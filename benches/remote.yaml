# A million records, each with a value that is drawn on one of the other agents.
version: 1
seed: 1
content:
  account: { record: { id: "${uuid()}", limit: "${int(1, 5000)}" } }
outputs:
  draws: { to: "null:" }
load:
  askers:
    agent: front
    rate: 500000/s
    for: 2s
    do:
      - emit: { output: draws, value: { ref: { tree: account, agent: back } } }
