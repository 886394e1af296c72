# Two people who chat. Each param is a default, which a `with` variable of the same name replaces
# for one actor. A scenario replaces a tree by defining one of its full name.
version: 1
include: ["builtin:english"]
params:
  chat_output: chat
  chat_protocol: xmpp
  chat_room: null
  chat_first: 0
  # Load entries that share these nets are given values for these two, so that no user is in both.
  chat_pair_offset: 0
  chat_pair_step: 1
  chat_think: 15s
  chat_interrupt: 2m
  chat_start: 1s
  chat_keystroke: 200ms
  chat_clear: 0.1
content:
  # The user with this `number`: pair i has 2i and 2i + 1, counted from `chat_first`.
  user: { record: { name: "user${number}", ip: '${ip("198.18.0.0/15", number + 1)}' } }
  # What `user` writes to `peer`.
  message: { ref: english.message }
nets:
  independent:
    places: &places
      new: 1
      idle: {}
      starting: {}
      typing: {}
    transitions:
      login: &login
        take: new
        let:
          a: { let: { vars: { number: "${chat_first + 2 * (chat_pair_offset + chat_pair_step * index)}" }, in: { ref: user } } }
          b: { let: { vars: { number: "${chat_first + 2 * (chat_pair_offset + chat_pair_step * index) + 1}" }, in: { ref: user } } }
          sides:
            list:
              - { record: { user: "${a}", peer: "${b}" } }
              - { record: { user: "${b}", peer: "${a}" } }
        do:
          - each: sides
            as: side
            do:
              - chat:
                  output: ${chat_output}
                  protocol: ${chat_protocol}
                  op: ${if(chat_room == null, "login", "join")}
                  user: ${side.user}
                  peer: ${side.peer}
                  room: ${chat_room}
        put: { idle: ["${sides[0]}", "${sides[1]}"] }
      think:
        take: { side: idle }
        per: side
        delay: exponential(chat_think)
        put: { starting: ["${side}"] }
      type: &type
        take: { side: starting }
        let:
          user: ${side.user}
          peer: ${side.peer}
          text: { ref: message }
          sent: ${not chance(chat_clear)}
          takes: ${(chat_start + len(text) * chat_keystroke) * if(sent, 1, uniform(0, 1))}
        do:
          - chat: { output: "${chat_output}", op: typing, user: "${user}", peer: "${peer}", room: "${chat_room}" }
        put:
          typing: [{ record: { side: "${side}", text: "${text}", sent: "${sent}", takes: "${takes}" } }]
      finish: &finish
        take: { draft: typing }
        per: draft
        delay: draft.takes
        do:
          - chat:
              output: ${chat_output}
              op: ${if(draft.sent, "send", "clear")}
              user: ${draft.side.user}
              peer: ${draft.side.peer}
              room: ${chat_room}
              text: ${draft.text}
        put: { idle: ["${draft.side}"] }

  coupled:
    places: *places
    transitions:
      login: *login
      think:
        take: { side: idle }
        unless: [typing]
        per: side
        delay: exponential(chat_think)
        put: { starting: ["${side}"] }
      interrupt:
        take: { side: idle }
        read: { other: typing }
        delay: exponential(chat_interrupt)
        put: { starting: ["${side}"] }
      type: *type
      finish: *finish
