# A shop whose order total is the sum of its lines. A product has one price, and a customer one name.
version: 1
seed: 16
start: 2026-01-01T00:00:00Z
duration: 30s
include: ["builtin:people", "builtin:products"]
params: { customers: 5000 }
outputs:
  orders: { to: "file:orders.jsonl" }
  lines: { to: "file:lines.csv", format: csv }
content:
  line:
    let:
      vars: { product: { ref: products.product } }
      in:
        record:
          sku: ${product.sku}
          name: ${product.name}
          cents: ${round(product.price * 100)}
          quantity: { weighted: { 1: 80, 2: 15, 3: 5 } }
load:
  shoppers:
    rate: 100/s
    arrivals: poisson
    with:
      order: ${uuid()}
      customer: ${zipf(customers, 0.8)}
      person: { keyed: { key: "${customer}", of: { ref: people.person } } }
      basket: { repeat: { times: "${1 + poisson(2)}", of: { ref: line } } }
    do:
      - each: basket
        as: line
        do:
          - emit:
              output: lines
              value:
                record: { order: "${order}", sku: "${line.sku}", name: "${line.name}", cents: "${line.cents}", quantity: "${line.quantity}" }
      - emit:
          output: orders
          key: ${customer}
          value:
            record:
              order: ${order}
              at: ${now}
              customer: ${customer}
              email: ${person.email}
              lines: ${len(basket)}
              total_cents: ${sum(map(basket, line, line.cents * line.quantity))}
