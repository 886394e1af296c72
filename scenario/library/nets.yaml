# Reusable nets. Each param is a default, which a `with` variable of the same name replaces for
# one actor. Records go to the output that `nets_output` names. Each carries a draw of `data`,
# which a scenario replaces by defining a tree called `nets.data`.
version: 1
params:
  nets_output: events

  onoff_output: ${nets_output}
  onoff_on: 2s
  onoff_off: 8s
  onoff_gap: 100ms

  browse_output: ${nets_output}
  browse_think: 5s
  browse_leave: 0.3
  browse_buy: 0.15

  retry_output: ${nets_output}
  retry_failure: 0.3
  retry_attempts: 5
  retry_base: 100ms
  retry_cap: 10s

  queue_output: ${nets_output}
  queue_servers: 3
  queue_gap: 1s
  queue_service: 2500ms
  queue_patience: 30s

  typist_output: ${nets_output}
  typist_idle: 20s
  typist_typing: 6s
  typist_clear: 0.1
content:
  data: null
nets:
  onoff:
    places:
      new: 1
      sending: 0
      silent: 0
    transitions:
      # Starting in each state by its share of the time keeps a crowd's rate level from the start.
      begin_on: { take: new, weight: seconds(onoff_on), put: sending }
      begin_off: { take: new, weight: seconds(onoff_off), put: silent }
      wake: { take: silent, delay: exponential(onoff_off), put: sending }
      rest: { take: sending, delay: exponential(onoff_on), put: silent }
      send:
        read: sending
        delay: exponential(onoff_gap)
        do:
          - emit:
              output: ${onoff_output}
              value: { record: { at: "${now}", source: "${index}", data: { ref: data } } }

  browse:
    places:
      opening: { count: 1, token: { record: { session: "${uuid()}", page: home, step: 1 } } }
      reading: {}
    transitions:
      view:
        take: { visit: opening }
        do:
          - emit:
              output: ${browse_output}
              value:
                record:
                  at: ${now}
                  session: ${visit.session}
                  step: ${visit.step}
                  page: ${visit.page}
                  data: { ref: data }
        hold: exponential(browse_think)
        put: { reading: ["${visit}"] }
      leave: { take: { visit: reading }, weight: browse_leave }
      finish: { take: { visit: reading }, when: visit.page == "checkout", priority: 1 }
      click:
        take: { visit: reading }
        weight: 1 - browse_leave
        let:
          page:
            select:
              value: ${visit.page}
              cases:
                home: { choice: [search, category] }
                product: ${if(chance(browse_buy), "cart", if(chance(0.5), "product", "search"))}
                cart: { weighted: { checkout: 2, product: 1 } }
              else: product
        put:
          opening: [{ record: { session: "${visit.session}", page: "${page}", step: "${visit.step + 1}" } }]

  retry:
    places:
      ready: { count: 1, token: { record: { request: "${uuid()}", attempt: 1, data: { ref: data } } } }
      tried: {}
    transitions:
      attempt:
        take: { job: ready }
        let:
          outcome: ${if(chance(retry_failure), if(job.attempt < retry_attempts, "failed", "gave_up"), "ok")}
        do:
          - emit:
              output: ${retry_output}
              value:
                record:
                  at: ${now}
                  request: ${job.request}
                  attempt: ${job.attempt}
                  outcome: ${outcome}
                  data: ${job.data}
          - when: outcome == "failed"
            put: { tried: ["${job}"] }
      back_off:
        take: { job: tried }
        hold: uniform(0, 1) * min(seconds(retry_cap), seconds(retry_base) * pow(2.0, min(job.attempt - 1, 60))) * 1s
        put:
          ready: [{ record: { request: "${job.request}", attempt: "${job.attempt + 1}", data: "${job.data}" } }]

  queue:
    places:
      waiting: { order: fifo }
      free: { count: "${queue_servers}", token: "${index}" }
    transitions:
      arrive:
        delay: exponential(queue_gap)
        put: { waiting: [{ record: { id: "${uuid()}", arrived: "${now}", data: { ref: data } } }] }
      serve:
        take: { job: waiting, server: free }
        let: { waited: "${now - job.arrived}", service: "${exponential(queue_service)}" }
        do:
          - wait: service
          - emit:
              output: ${queue_output}
              value:
                record:
                  at: ${now}
                  job: ${job.id}
                  outcome: served
                  server: ${server}
                  waited: ${waited}
                  service: ${service}
                  data: ${job.data}
        put: { free: ["${server}"] }
      abandon:
        take: { job: waiting }
        per: job
        delay: exponential(queue_patience)
        do:
          - emit:
              output: ${queue_output}
              value:
                record:
                  at: ${now}
                  job: ${job.id}
                  outcome: abandoned
                  server: null
                  waited: ${now - job.arrived}
                  service: null
                  data: ${job.data}

  typist:
    places: { idle: 1, typing: 0 }
    transitions:
      start:
        take: idle
        delay: exponential(typist_idle)
        do:
          - emit:
              output: ${typist_output}
              value: { record: { at: "${now}", user: "${index}", event: typing, data: null } }
        put: typing
      stop:
        take: typing
        delay: exponential(typist_typing)
        let: { sent: "${not chance(typist_clear)}" }
        do:
          - emit:
              output: ${typist_output}
              value:
                record:
                  at: ${now}
                  user: ${index}
                  event: ${if(sent, "send", "clear")}
                  data: ${if(sent, ref(data), null)}
        put: idle
