# The most requests a second that four workers answer in time.
version: 1
scenario: ../matrices.yaml
factors:
  workers: 4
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
capacity: { factor: rate, from: 10/s, to: 200/s }
