# A thousand orders in each format, whose every field follows from `index`.
version: 1
seed: 1
start: 2026-01-01T00:00:00Z
duration: 1s
params: { registry: "http://127.0.0.1:1" }
outputs:
  avro: { to: "file:orders.avro", format: avro, schema: order.avsc, registry: "${registry}" }
  proto: { to: "file:orders.pb", format: protobuf, schema: shop/order.proto, message: Order, registry: "${registry}" }
load:
  orders:
    rate: 1000/s
    do:
      - emit:
          output: avro
          value:
            record:
              number: ${index}
              id: ${uuid()}
              at: ${now}
              day: ${now}
              amount: ${(index - 500) * 1.28}
              fee: "-0.0001"
              method: { choice: [CASH] }
              note: { select: { value: "${index % 4}", cases: { 0: null, 1: 1.5, 2: 2 }, else: three } }
              lines: { list: [{ record: { sku: "é${index}" } }] }
      - emit:
          output: proto
          value:
            record:
              id: o${index}
              number: ${index - 500}
              at: ${now}
              amount: { record: { cents: "${0 - index}", currency: EUR } }
              method: CASH
              counts: { list: [1, "${index}"] }
              tags: { record: { 7: 0.5 } }
              note: hello
              online: true
