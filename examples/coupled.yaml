# Coupling: agents draw trees on each other and share state through a pool.
# Tickets get their text from the agents tagged `library`; each is closed by exactly one clerk.
version: 1
seed: 13
start: 2026-01-01T00:00:00Z
include: ["builtin:topics"]
params: { rate: 200/s, open_for: 10s }
pools:
  open: { scope: cluster, order: fifo }
content:
  subject: { repeat: { times: "${int(2, 5)}", of: { ref: topics.support }, join: " " } }
outputs:
  tickets: { to: "file:tickets.jsonl" }
load:
  customers:
    agent: front
    rate: ${rate}
    for: ${open_for}
    do:
      - emit:
          output: tickets
          value:
            record:
              at: ${now}
              event: opened
              ticket: { push: { pool: open, value: "${uuid()}" } }
              subject: { ref: { tree: subject, agent: library } }
  clerks:
    agent: back
    rate: ${rate}
    begin: 2s
    for: ${open_for}
    do:
      - emit:
          output: tickets
          value: { record: { at: "${now}", event: closed, ticket: { pop: { pool: open } } } }
