# What 1,000 agents report: each second, every one has the counts and a histogram of three outputs.
version: 1
seed: 1
duration: 20s
outputs:
  a: { to: "null:" }
  b: { to: "null:" }
  c: { to: "null:" }
load:
  users:
    rate: 50000/s
    do:
      - emit: { output: a, value: "${index}" }
      - emit: { output: b, value: "${index}" }
      - emit: { output: c, value: "${index}" }
