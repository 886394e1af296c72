# Insider trading, planted across trades, chat text and calls among ordinary traffic.
# An insider calls a trader, hints at a company in a message, and the trader buys before the news.
version: 1
seed: 15
start: 2026-01-05T14:30:00Z
duration: 10m
include: ["builtin:english", "builtin:topics"]
params:
  people: 500
  tickers: [ALDR, BRMW, CORV, DUNM, ELMO, FENX, HALV, KELA]
outputs:
  trades:
    to: "file:trades.jsonl"
    truth: { to: "file:trades.truth.jsonl", fields: [story] }
  messages:
    to: "file:messages.jsonl"
    truth: { to: "file:messages.truth.jsonl", fields: [story] }
  tap:
    to: "pcap:calls.pcap"
    truth: { to: "file:calls.truth.jsonl", fields: [story, from, to] }
  news: { to: "file:news.jsonl" }
content:
  person: ${int(1, people)}
  other: ${(a + int(0, people - 2)) % people + 1}
  ticker: { choice: "${tickers}" }
  # Each of these sees the variables of the actor that draws it.
  caller: { record: { user: "p${a}", ip: '${ip("198.18.0.0/16", a)}' } }
  callee: { record: { user: "p${b}", ip: '${ip("198.18.0.0/16", b)}' } }
nets:
  scheme:
    places: { informed: 1, called: 0, tipped: 0, bought: 0, budget: 3 }
    transitions:
      phone:
        take: informed
        do:
          - call:
              output: tap
              caller: { ref: caller }
              callee: { ref: callee }
              length: ${uniform(3s, 8s)}
              annotate: { story: insider, from: "p${a}", to: "p${b}" }
        put: called
      tip:
        take: called
        delay: uniform(5s, 20s)
        do:
          - emit:
              output: messages
              value:
                annotate: { story: insider }
                record:
                  at: ${now}
                  from: p${a}
                  to: p${b}
                  text: { choice: ["have a look at ${ticker} today", "${ticker}, as we said", "do not wait too long with ${ticker}"] }
        put: tipped
      buy:
        take: budget
        read: tipped
        delay: uniform(2s, 15s)
        do:
          - emit:
              output: trades
              value:
                annotate: { story: insider }
                record: { at: "${now}", trader: "p${b}", ticker: "${ticker}", side: buy, shares: "${100 * int(20, 60)}" }
        put: bought
      announce:
        take: [tipped, bought, bought, bought]
        delay: uniform(20s, 1m)
        do:
          - label: { kind: insider, key: "p${b}" }
          - emit: { output: news, value: { record: { at: "${now}", ticker: "${ticker}", headline: "${ticker} agrees to be bought" } } }
load:
  traders:
    rate: 20/s
    arrivals: poisson
    do:
      - emit:
          output: trades
          value:
            annotate: { story: ordinary }
            record:
              at: ${now}
              trader: p${ref(person)}
              ticker: { ref: ticker }
              side: { choice: [buy, sell] }
              shares: ${100 * ceil(lognormal(1, 1))}
  writers:
    rate: 5/s
    arrivals: poisson
    with: { a: { ref: person }, b: { ref: other } }
    do:
      - emit:
          output: messages
          value:
            annotate: { story: ordinary }
            record:
              at: ${now}
              from: p${a}
              to: p${b}
              text:
                weighted:
                  - { weight: 9, value: { ref: english.sentence } }
                  - { weight: 1, value: "any view on the ${ref(topics.finance)} at ${ref(ticker)}?" }
  callers:
    rate: 10/m
    arrivals: poisson
    with: { a: { ref: person }, b: { ref: other } }
    do:
      - call:
          output: tap
          caller: { ref: caller }
          callee: { ref: callee }
          length: ${uniform(3s, 8s)}
          annotate: { story: ordinary, from: "p${a}", to: "p${b}" }
  insiders:
    rate: 1/m
    arrivals: poisson
    for: 7m
    with: { a: { ref: person }, b: { ref: other }, ticker: { ref: ticker } }
    net: scheme
