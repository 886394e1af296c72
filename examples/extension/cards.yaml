# Uses the node `card` and the action `ledger`, which ../extension.rs adds.
version: 1
seed: 1
duration: 10s
params: { network: 4 }
outputs:
  bank: { to: "file:ledger.txt" }
load:
  shoppers:
    rate: 100/s
    do:
      - ledger:
          output: bank
          value: { record: { card: { card: "${network}" }, cents: "${int(1, 50000)}" } }
