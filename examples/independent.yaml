# No orchestration: every agent plays its share of the users, and none needs another.
# This is the fastest deployment, and what any `rate` or `count` entry gives.
version: 1
seed: 11
start: 2026-01-01T00:00:00Z
duration: 30s
include: ["builtin:english"]
params: { users: 200 }
outputs:
  activity: { to: "file:activity.jsonl" }
nets:
  writer:
    places: { idle: 1, typing: {} }
    transitions:
      begin:
        take: idle
        delay: exponential(5s)
        put: { typing: [{ ref: english.sentence }] }
      send:
        take: { text: typing }
        per: text
        delay: len(text) * 120ms
        do:
          - emit:
              output: activity
              value: { record: { at: "${now}", user: "${index}", text: "${text}" } }
        put: idle
load:
  users: { count: "${users}", net: writer }
