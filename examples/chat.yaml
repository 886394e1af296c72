# Chat: pairs of people who tend to wait for each other, and a room, as a sniffer would see them.
# Open chat.pcap in Wireshark; chat.truth.jsonl says who sent what. Try `--set chat_protocol=irc`.
version: 1
seed: 21
start: 2026-01-01T09:00:00Z
duration: 5m
include: ["builtin:conversations", "builtin:english"]
params: { pairs: 50, chat_think: 15s }
outputs:
  chat:
    to: "pcap:chat.pcap"
    truth: { to: "file:chat.truth.jsonl", fields: [op, user, peer, room, text] }
content:
  member: { record: { name: "member${n}", ip: '${ip("2001:db8::/64", n + 1)}' } }
load:
  pairs: { count: "${pairs}", net: conversations.coupled }
  lobby:
    count: 1
    do:
      - each: 5
        as: n
        do:
          - chat: { output: chat, protocol: "${chat_protocol}", op: join, user: { ref: member }, room: lobby }
      - while: true
        do:
          - wait: exponential(chat_think)
          - set: { n: "${int(0, 4)}" }
          - chat: { output: chat, op: send, user: { ref: member }, room: lobby, text: { ref: english.message } }
