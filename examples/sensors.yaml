# A fleet of thermometers: each reading is a daily cycle plus that sensor's own random walk.
version: 1
seed: 17
start: 2026-06-01T00:00:00Z
duration: 2d
params: { sensors: 50, every: 5m, mean: 18, swing: 6 }
outputs:
  readings:
    to: "file:readings.jsonl"
    faults:
      late: { share: 1%, by: exponential(10m) }
      drop: 0.2%
content:
  # Warmest at 15:00, when the sine's angle is a quarter turn.
  daily: ${mean + swing * sin(6.283185307 * ((now - 9h) % 1d / 1d))}
load:
  fleet:
    count: ${sensors}
    with: { drift: "${normal(0, 1)}" }
    do:
      - wait: uniform(0s, every)
      - while: true
        do:
          # The pull towards zero keeps the walk within a few degrees.
          - set: { drift: "${0.99 * drift + normal(0, 0.14)}" }
          - emit:
              output: readings
              key: ${index}
              value: { record: { at: "${now}", sensor: "${index}", celsius: "${round(ref(daily) + drift, 2)}" } }
          - wait: every
