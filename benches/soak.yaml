# Events, chat, calls and storage together, at even rates, so that every count is known ahead.
version: 1
seed: 1
include: ["builtin:english"]
params: { length: 20m }
outputs:
  events: { to: "file:events.jsonl" }
  chats: { to: "pcap:chats.pcap" }
  calls: { to: "pcap:calls.pcap" }
  store: { to: "dir:store" }
load:
  events:
    rate: 1000/s
    for: ${length}
    do:
      - emit: { output: events, value: { record: { id: "${uuid()}", at: "${now}", text: { ref: english.message } } } }
  chats:
    rate: 10/s
    for: ${length}
    with:
      a: { record: { name: "a${index}", ip: '${ip("198.18.0.0/16")}' } }
      b: { record: { name: "b${index}", ip: '${ip("198.19.0.0/16")}' } }
    do:
      - each: 5
        do:
          - chat: { output: chats, protocol: xmpp, op: send, user: "${a}", peer: "${b}", text: { ref: english.message } }
          - wait: exponential(500ms)
  calls:
    rate: 2/s
    for: ${length}
    do:
      - call:
          output: calls
          caller: { user: "a${index}", ip: '${ip("198.18.0.0/16")}' }
          callee: { user: "b${index}", ip: '${ip("198.19.0.0/16")}' }
          length: 4s
  store:
    rate: 100/s
    for: ${length}
    with: { key: "${int(1, 1000)}" }
    do:
      - storage: { output: store, op: write, key: "${key}", size: 1KiB }
      - storage: { output: store, op: read, key: "${key}" }
