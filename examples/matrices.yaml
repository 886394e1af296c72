# Asks a pool of workers to multiply matrices, for the experiments beside it. Each of those in
# matrices/ starts the service, as in: throng experiment matrices/work.yaml
version: 1
duration: 2s
params:
  size: 200
  rate: 4/s
outputs:
  pool: { to: "file:requests.jsonl" }
load:
  clients:
    rate: ${rate}
    do:
      - emit: { output: pool, value: { record: { size: "${size}" } } }
thresholds:
  - pool.failed == 0
  - pool.response.p99 < 500ms
