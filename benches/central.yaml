# Dispatch: a central net starts a million children on the agents, and each emits one record.
# With `--set awaited=true`, the net also waits for each child to end.
version: 1
seed: 1
start: 2026-01-01T00:00:00Z
duration: 10s
params: { rate: 100000/s, awaited: false }
outputs:
  jobs: { to: "null:" }
nets:
  dispatcher:
    places: {}
    transitions:
      dispatch:
        rate: ${rate}
        do:
          - spawn:
              with: { account: "${int(1, 1000000)}" }
              await: ${awaited}
              do:
                - emit:
                    output: jobs
                    value: { record: { id: "${uuid()}", at: "${now}", account: "${account}" } }
load:
  dispatcher: { central: true, net: dispatcher }
