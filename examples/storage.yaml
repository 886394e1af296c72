# Writers put tokens in a pool. Readers, updaters and deleters on any agent take them from there.
# Try a real store with: --to blobs=redis://localhost
version: 1
duration: 10s
pools:
  tokens: {}
outputs:
  blobs: { to: "dir:blobs" }
load:
  writers:
    rate: 100/s
    do:
      - storage: { output: blobs, op: write, size: "${min(pareto(100, 1.1), 1000000)}", invalid: 2% }
        as: written
      - push: { pool: tokens, value: "${written.token}" }
        when: written.status == "ok"
  users:
    rate: 300/s
    begin: 1s
    do:
      - branch:
          # A token may have been popped and deleted since it was picked.
          - weight: 70
            do:
              - storage: { output: blobs, op: read, key: { pick: { pool: tokens } }, expect: [ok, not_found] }
          - weight: 10
            do:
              - storage: { output: blobs, op: update, key: { pick: { pool: tokens } }, size: 1KiB, expect: [ok, not_found] }
          - weight: 20
            do:
              - storage: { output: blobs, op: delete, key: { pop: { pool: tokens } } }
thresholds:
  - blobs.wrong == 0
  - blobs.read.p99 < 1s
