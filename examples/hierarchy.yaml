# Levels of orchestration: users choose applications, and applications make streams.
# The user level runs on the coordinator, over minutes; the other two on agents, over seconds and less.
version: 1
seed: 14
start: 2026-01-01T18:00:00Z
duration: 10m
include: ["builtin:english"]
params: { users: 20 }
outputs:
  traffic: { to: "file:traffic.jsonl" }
nets:
  household:
    places:
      away: { count: "${users}", token: "user${index}" }
      choosing: {}
    transitions:
      sit_down: { take: { user: away }, per: user, delay: exponential(2m), put: { choosing: ["${user}"] } }
      browse:
        take: { user: choosing }
        weight: 3
        do:
          - spawn: { net: browser, with: { user: "${user}", session: "${uuid()}" }, for: "${uniform(30s, 2m)}", await: true }
        put: { away: ["${user}"] }
      write:
        take: { user: choosing }
        weight: 1
        do:
          - spawn: { net: messenger, with: { user: "${user}", session: "${uuid()}" }, for: "${uniform(1m, 3m)}", await: true }
        put: { away: ["${user}"] }
  browser:
    places: { reading: 0, clicked: 1 }
    transitions:
      click: { take: reading, delay: exponential(10s), put: clicked }
      load:
        take: clicked
        do:
          - spawn:
              net: download
              with: { user: "${user}", session: "${session}", objects: "${int(3, 20)}" }
              await: true
        put: reading
  download:
    places: { wanted: "${objects}", connections: 4 }
    transitions:
      fetch:
        take: [wanted, connections]
        do:
          - wait: lognormal(40ms, 0.5)
          - emit:
              output: traffic
              value:
                record: { at: "${now}", user: "${user}", session: "${session}", application: web, bytes: "${floor(pareto(2000, 1.2))}" }
        put: connections
  messenger:
    transitions:
      send:
        delay: exponential(15s)
        do:
          - emit:
              output: traffic
              value:
                record: { at: "${now}", user: "${user}", session: "${session}", application: chat, text: { ref: english.sentence } }
load:
  household: { central: true, net: household }
