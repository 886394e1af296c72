# Made-up companies. A name may be that of a real one by chance.
version: 1
include: ["builtin:network"]
content:
  stem:
    concat:
      - choice: [Alder, Arden, Bel, Bram, Cal, Corv, Dun, Elm, Fal, Fen, Gal, Hal, Isen, Jor, Kel, Lor,
          Mar, Nor, Orm, Pel, Quen, Ros, Sel, Tor, Ulm, Val, Wen, Yar]
      - choice: [adale, amere, anta, avia, ebrook, ecrest, enna, eron, idge, ika, ion, ivo, ora, oway, una, yx]
  industry: { choice: [Energy, Finance, Foods, Health, Insurance, Logistics, Media, Mining, Motors, Retail, Software, Telecom] }
  legal_form: { weighted: { Inc.: 4, Ltd: 3, LLC: 2, Group: 1 } }
  name: ${ref(stem)} ${ref(industry)} ${ref(legal_form)}
  letter: { choice: [A, B, C, D, E, F, G, H, I, J, K, L, M, N, O, P, Q, R, S, T, U, V, W, X, Y, Z] }
  ticker: { repeat: { times: 4, of: { ref: letter }, join: "" } }
  department: { choice: [Engineering, Finance, Legal, Marketing, Operations, People, Purchasing, Research, Sales, Support] }
  company:
    let:
      vars:
        stem: { ref: stem }
        industry: { ref: industry }
        domain: ${lower(stem)}-${lower(industry)}.example
      in:
        record:
          name: ${stem} ${industry} ${ref(legal_form)}
          industry: ${industry}
          ticker: { keyed: { key: "${domain}", of: { ref: ticker } } }
          employees: ${min(floor(pareto(5, 0.7)), 400000)}
          domain: ${domain}
          website: https://www.${domain}/
          email: info@${domain}
          phone: { ref: network.phone }
