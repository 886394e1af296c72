# The people, auctions and bids of the Nexmark benchmark. The folder nexmark/ has the right answers to
# its queries 0 to 8, and a scenario that checks a stream processor against them.
version: 1
params:
  events: 100000
  rate: 10000/s
  # Of every 50 events, one is a person, 3 are auctions and 46 are bids.
  persons: ${ceil(events / 50)}
  auctions: ${floor(events * 3 / 50)}
  bids: ${events - persons - auctions}
outputs:
  person: { to: "file:person.jsonl" }
  auction: { to: "file:auction.jsonl" }
  bid: { to: "file:bid.jsonl" }
include: ["builtin:people"]
content:
  # The benchmark's times are whole milliseconds.
  time: ${now - now % 1ms}
  # From 100 to 100,000,000 cents, with as many prices in each decade.
  price: ${round(exp(uniform(ln(100), ln(100000000))))}

  person:
    record:
      id: ${1000 + index}
      name: { ref: people.name }
      emailAddress: ${letters(int(3, 6))}@${letters(int(3, 4))}.test
      creditCard: { repeat: { times: 4, of: "${int(1000, 9999)}", join: " " } }
      city: { choice: [Bend, Boise, Cheyenne, Kent, Los Angeles, Phoenix, Portland, Redmond, San Francisco, Seattle] }
      state: { choice: [AZ, CA, ID, OR, WA, WY] }
      dateTime: { ref: time }
      extra: ${letters(int(109, 163))}

  auction:
    let:
      vars:
        opening: { ref: price }
      in:
        record:
          id: ${1000 + index}
          itemName: ${letters(int(3, 19))}
          description: ${letters(int(3, 99))}
          initialBid: ${opening}
          reserve: ${opening + ref(price)}
          dateTime: { ref: time }
          # On average it lasts until 100 more auctions have opened, which takes 1,666 events.
          expires: ${ref(time) + 1ms * int(1, max(1, floor(2 * 1666 / rate / 1ms)))}
          seller:
            weighted:
              # The hot seller is the first of the latest hundred people.
              - { weight: 3, value: "${floor(index / 300) * 100 + 1000}" }
              # Any other is one of the last 1,000 people, or of the next 10.
              - { weight: 1, value: "${1000 + int(max(0, floor(index / 3) - 999), floor(index / 3) + 10)}" }
          category: ${int(10, 14)}
          extra: ${letters(int(312, 468))}

  page:
    concat:
      - https://www.example.com/${letters(4)}/${letters(3)}/${letters(4)}/item.htm?query=1
      - weighted: [{ weight: 9, value: "&channel_id=${int(0, 2147483647)}" }, { weight: 1, value: "" }]

  bid_auction:
    choice:
      # The hot auction is the first of the latest hundred.
      - ${floor(index * 3 / 4600) * 100 + 1000}
      # Any other is the newest, one of the 100 before it, or one of the next 10.
      - ${1000 + int(max(0, floor(index * 3 / 46) - 100), floor(index * 3 / 46) + 10)}
  bidder:
    weighted:
      # The hot bidder is the second of the latest hundred people.
      - { weight: 3, value: "${floor(index / 4600) * 100 + 1001}" }
      - { weight: 1, value: "${1000 + int(max(0, floor(index / 46) - 999), floor(index / 46) + 10)}" }

  # Half of the bids come through four large channels, and the rest through 10,000 small ones.
  # Each channel has one URL.
  bid:
    choice:
      - let:
          vars: { channel: { choice: [Apple, Baidu, Facebook, Google] } }
          in:
            record:
              auction: { ref: bid_auction }
              bidder: { ref: bidder }
              price: { ref: price }
              channel: ${channel}
              url: https://www.example.com/ads/${channel}/go/item.htm?query=1
              dateTime: { ref: time }
              extra: ${letters(int(54, 81))}
      - let:
          vars: { channel: "${int(0, 9999)}" }
          in:
            record:
              auction: { ref: bid_auction }
              bidder: { ref: bidder }
              price: { ref: price }
              channel: channel-${channel}
              url: { keyed: { key: "${channel}", of: { ref: page } } }
              dateTime: { ref: time }
              extra: ${letters(int(54, 81))}
# Each entry stops half a gap after its last event, so that rounding cannot change the count.
load:
  persons:
    rate: ${rate / 50}
    for: ${max(0, persons - 0.5) / (rate / 50)}
    do: [{ emit: { output: person, value: { ref: person } } }]
  auctions:
    rate: ${rate * 3 / 50}
    for: ${max(0, auctions - 0.5) / (rate * 3 / 50)}
    do: [{ emit: { output: auction, value: { ref: auction } } }]
  bids:
    rate: ${rate * 46 / 50}
    for: ${max(0, bids - 0.5) / (rate * 46 / 50)}
    do: [{ emit: { output: bid, value: { ref: bid } } }]
