# A query catches a bug in a small pipeline, with no broker. It needs DuckDB and Python:
#
#   throng run examples/totals/scenario.yaml --out out | python3 examples/totals/pipeline.py
#
# The run fails, and out/totals.mistakes.jsonl has the rows. With `--fixed` after the pipeline, it passes.
version: 1
name: totals
seed: 1
duration: 5s
outputs:
  sales:
    to: "stdout:"
    faults: { late: { share: 2%, by: "uniform(1s, 2s)" } }
load:
  shoppers:
    rate: 100/s
    do:
      - emit:
          output: sales
          value: { record: { shop: "${int(1, 5)}", sold: "${now}", cents: "${int(100, 9900)}" } }
observe:
  totals:
    from: "http://127.0.0.1:8642"
    key: [shop, since]
    upsert: true
    within: 3s
    expect:
      sql: |
        SELECT shop, date_trunc('second', sold) AS since, count(*) AS n, sum(cents) AS cents
        FROM sales GROUP BY ALL
