# An auction site: bids rise until their auction expires, and come from people who have signed up.
version: 1
seed: 1
start: 2026-01-01T00:00:00Z
duration: 60s
include: ["builtin:people", "builtin:places"]
outputs:
  person: { to: "file:person.jsonl" }
  auction: { to: "file:auction.jsonl" }
  bid: { to: "file:bid.jsonl", ordered: true }
content:
  # One of the last thousand people. A new one signs up every 50 ms.
  someone: ${int(max(0, floor(elapsed / 50ms) - 1000), floor(elapsed / 50ms))}
load:
  people:
    rate: 20/s
    with: { who: { ref: people.person } }
    do:
      - emit:
          output: person
          key: ${index}
          value: "${{id: index, name: who.name, email: who.email, city: ref(places.city), dateTime: millis(now)}}"
  auctions:
    rate: 60/s
    with:
      expires: ${now + uniform(2s, 10s)}
      price: ${int(1, 1000)}
      gap: { weighted: [{ weight: 99, value: 800ms }, { weight: 1, value: 8ms }] }
    do:
      - emit:
          output: auction
          key: ${index}
          value: "${{id: index, seller: ref(someone), category: int(10, 14), initialBid: price, dateTime: millis(now), expires: millis(expires)}}"
      - wait: exponential(gap)
      - while: now < expires
        do:
          - set: { price: "${price + int(1, 50)}" }
          - emit: { output: bid, key: "${index}", value: "${{auction: index, bidder: ref(someone), price: price, dateTime: millis(now)}}" }
          - wait: exponential(gap)
