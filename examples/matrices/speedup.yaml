# More workers for the same matrices.
version: 1
scenario: ../matrices.yaml
factors:
  workers: { from: 1, to: 5 }
  size: 280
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
