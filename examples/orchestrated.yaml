# Central orchestration: one net on the coordinator orders what different agents send.
# A parcel is packed in the warehouse, which the net waits for, and then carried, which it does not.
version: 1
seed: 12
start: 2026-01-01T08:00:00Z
duration: 10m
params: { benches: 4 }
outputs:
  parcels: { to: "file:parcels.jsonl" }
nets:
  depot:
    places:
      ordered: { order: fifo }
      benches: { count: "${benches}", token: "${index}" }
    transitions:
      order:
        rate: 20/m
        arrivals: poisson
        put: { ordered: ["${uuid()}"] }
      pack:
        take: { parcel: ordered, bench: benches }
        do:
          - spawn:
              agent: warehouse
              await: true
              with: { parcel: "${parcel}", bench: "${bench}" }
              do:
                - emit: { output: parcels, value: { record: { at: "${now}", parcel: "${parcel}", event: packing, bench: "${bench}" } } }
                - wait: uniform(5s, 15s)
                - emit: { output: parcels, value: { record: { at: "${now}", parcel: "${parcel}", event: packed, bench: "${bench}" } } }
          - spawn:
              agent: carrier
              with: { parcel: "${parcel}" }
              do:
                - wait: uniform(30s, 2m)
                - emit: { output: parcels, value: { record: { at: "${now}", parcel: "${parcel}", event: delivered } } }
        put: { benches: ["${bench}"] }
load:
  depot: { central: true, net: depot }
