# Chat frames with fresh n-gram text: a thousand pairs, each sending a thousand messages a second.
# A message is four frames: it and its acknowledgement, on the sender's and the recipient's connection.
version: 1
seed: 1
start: 2026-01-01T00:00:00Z
duration: 5s
include: ["builtin:english"]
params: { pairs: 1000, protocol: xmpp }
outputs:
  tap: { to: "null:" }
load:
  pairs:
    count: ${pairs}
    with:
      a: { record: { name: "a${index}", ip: '${ip("198.18.0.0/16", index + 1)}' } }
      b: { record: { name: "b${index}", ip: '${ip("198.19.0.0/16", index + 1)}' } }
    do:
      - while: true
        do:
          - wait: exponential(1ms)
          - chat: { output: tap, protocol: "${protocol}", op: send, user: "${a}", peer: "${b}", text: { ref: english.message } }
          - wait: exponential(1ms)
          - chat: { output: tap, protocol: "${protocol}", op: send, user: "${b}", peer: "${a}", text: { ref: english.message } }
