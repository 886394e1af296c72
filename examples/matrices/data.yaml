# The data grows in step with the workers. The work grows faster, so this is not equivalent.
version: 1
scenario: ../matrices.yaml
factors:
  workers: { from: 1, to: 5 }
  size: ${round(200 * sqrt(workers))}
  port: 7391
to: { pool: "http://${host}:${port}" }
platform: local
deploy:
  files: service.py
  services:
    pool:
      run: [python3, service.py, "${workers}", "${port}", "${host}"]
      port: ${port}
      image: python:3-slim
analysis:
  metrics: pool.response.mean
  equivalent_within: 15%
