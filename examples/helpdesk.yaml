# A queue with abandonment: callers wait in order for a free clerk, and each has its own patience.
version: 1
seed: 18
start: 2026-01-01T09:00:00Z
duration: 8h
params: { clerks: 5, gap: 30s, service: 3m, patience: 2m }
outputs:
  calls: { to: "file:calls.jsonl" }
nets:
  desk:
    places:
      waiting: { order: fifo }
      free: ${clerks}
    transitions:
      arrive:
        delay: exponential(gap)
        put: { waiting: ["${now}"] }
      answer:
        take: { since: waiting, clerk: free }
        do:
          - emit: { output: calls, value: { record: { at: "${now}", outcome: answered, waited: "${now - since}" } } }
        hold: exponential(service)
        put: free
      abandon:
        take: { since: waiting }
        per: since
        delay: exponential(patience)
        do:
          - emit: { output: calls, value: { record: { at: "${now}", outcome: abandoned, waited: "${now - since}" } } }
load:
  desk: { count: 1, net: desk }
