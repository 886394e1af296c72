# The work, which is cubic in the size, grows in step with the workers. This is equivalent.
version: 1
scenario: ../matrices.yaml
factors:
  workers: { from: 1, to: 5 }
  size: ${round(pow(8000000 * workers, 1 / 3))}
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
