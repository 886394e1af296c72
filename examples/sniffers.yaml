# Two sniffers, each of which sees one direction of every call. The customers' side loses packets
# in bursts and has jitter. The truth says who speaks in each stream, and which packets were lost.
version: 1
seed: 3
start: 2026-01-01T09:00:00Z
duration: 30s
params: { rate: 2/s, loss: 5% }
outputs:
  inbound:
    to: "pcap:inbound.pcap"
    truth: { to: "file:inbound.jsonl", fields: [call, outcome, codec, speaker, role, age] }
  outbound:
    to: "pcap:outbound.pcap"
    truth: { to: "file:outbound.jsonl", fields: [call, outcome, codec, speaker, role] }
load:
  customers:
    rate: ${rate}
    do:
      - call:
          # For real voices, add `audio: FOLDER`, with a stereo WAV file for each conversation.
          caller:
            user: customer${index}
            ip: ${ip("198.18.0.0/16", index % 60000 + 1)}
            output: inbound
            loss: { share: "${loss}", burst: 3 }
            delay: normal(40ms, 5ms)
            dtmf: { digits: "${int(1, 9)}#", at: 500ms }
            annotate: { age: "${int(18, 90)}" }
          callee:
            user: agent${index % 50}
            ip: ${ip("198.19.0.0/24", index % 50 + 1)}
            output: outbound
            delay: 2ms
          outcome: { weighted: { answered: 85, busy: 5, unanswered: 5, cancelled: 5 } }
          codec: { choice: [pcmu, pcma, g722] }
          ring: ${uniform(0s, 500ms)}
          length: ${uniform(4s, 12s)}
          rtcp: true
