# Larger matrices for one worker.
version: 1
scenario: ../matrices.yaml
factors:
  size: { from: 100, to: 250, step: 50 }
  workers: 1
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
