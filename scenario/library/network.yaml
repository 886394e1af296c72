# Identifiers that belong to nobody: addresses for benchmarks (RFC 2544) and documentation
# (RFC 3849), reserved names (RFC 2606), and telephone numbers set aside for fiction.
version: 1
content:
  ipv4: ${ip("198.18.0.0/15")}
  ipv6: ${ip("2001:db8::/32")}
  ip: { weighted: [{ weight: 3, value: { ref: ipv4 } }, { weight: 1, value: { ref: ipv6 } }] }
  port: ${int(49152, 65535)}
  hex_digit: { choice: ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", a, b, c, d, e, f] }
  # 02 marks a locally administered address, which no maker is given.
  mac: { concat: ["02", { repeat: { times: 5, of: ":${ref(hex_digit)}${ref(hex_digit)}", join: "" } }] }
  label:
    choice: [alder, amber, aspen, basalt, birch, cedar, cobalt, coral, delta, ember, fern, flint,
      garnet, harbor, hazel, indigo, jasper, juniper, larch, lumen, maple, meadow, nimbus, onyx,
      pebble, quartz, raven, sable, summit, tundra, umber, willow]
  mail_domain: { weighted: { example.com: 6, example.org: 2, example.net: 2 } }
  domain:
    concat:
      - ref: label
      - choice: [.example.com, .example.org, .example.net, .example, .test]
  host:
    concat:
      - choice: [web, api, app, db, cache, mail, edge, queue]
      - -${int(1, 40)}.${ref(domain)}
  email: ${ref(label)}${int(1, 9999)}@${ref(mail_domain)}
  path:
    weighted:
      - { weight: 20, value: / }
      - { weight: 35, value: "/products/${zipf(10000, 1.1)}" }
      - { weight: 15, value: "/categories/${ref(label)}" }
      - { weight: 15, value: "/search?q=${ref(label)}" }
      - { weight: 15, value: { choice: [/cart, /checkout, /login, /account, /help] } }
  url: https://www.${ref(domain)}${ref(path)}
  method: { weighted: { GET: 85, POST: 11, PUT: 2, DELETE: 1, HEAD: 1 } }
  status: { weighted: { 200: 860, 304: 60, 302: 25, 404: 30, 401: 8, 403: 5, 429: 4, 500: 5, 503: 3 } }
  user_agent:
    weighted:
      - weight: 30
        value: Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/${int(120, 140)}.0.0.0 Safari/537.36
      - weight: 33
        value: Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/${int(120, 140)}.0.0.0 Mobile Safari/537.36
      - weight: 20
        value:
          let:
            vars: { major: "${int(16, 18)}", minor: "${int(0, 6)}" }
            in: Mozilla/5.0 (iPhone; CPU iPhone OS ${major}_${minor} like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/${major}.${minor} Mobile/15E148 Safari/604.1
      - weight: 9
        value: Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/${int(16, 18)}.${int(0, 6)} Safari/605.1.15
      - weight: 6
        value:
          let:
            vars: { major: "${int(120, 140)}" }
            in: Mozilla/5.0 (X11; Linux x86_64; rv:${major}.0) Gecko/20100101 Firefox/${major}.0
      - { weight: 2, value: "curl/8.${int(0, 12)}.0" }
  digit: ${int(0, 9)}
  phone_us:
    concat:
      - "+1"
      - choice: [202, 206, 212, 213, 214, 215, 303, 305, 312, 313, 404, 415, 503, 512, 602, 617, 702, 713]
      - 55501${ref(digit)}${ref(digit)}
  phone_uk:
    concat:
      - choice: ["+447700900", "+442079460", "+441614960", "+441314960"]
      - ${ref(digit)}${ref(digit)}${ref(digit)}
  phone: { choice: [{ ref: phone_us }, { ref: phone_uk }] }
  request:
    record:
      client: { ref: ip }
      method: { ref: method }
      url: { ref: url }
      status: { ref: status }
      user_agent: { ref: user_agent }
