# One key goes viral: the rate triples, and all of the added load is on that key.
# hotspot/workload.properties is the same for `throng ycsb`.
version: 1
duration: 20s
spikes:
  viral: { t0: 4s, t1: 6s, t2: 9s, t3: 11s, magnitude: 3, every: 20s }
content:
  item:
    popular: { keys: 10000, powerlaw: 1.2, max_pop: 0.3, spike: viral, hot: 1, export: keys.csv }
outputs:
  db: { to: "memory:", fields: 10 }
load:
  users:
    rate: { base: 1000/s, spike: viral }
    do:
      - storage:
          output: db
          op: { weighted: { read: 50, write: 50 } }
          key: "item${ref(item)}"
          size: ${int(25, 35)}
          expect: [ok, not_found]
thresholds:
  - db.hot.p99 < 1s
