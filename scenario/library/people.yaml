# Made-up people. Names are in ASCII, so that an address can be made from them.
version: 1
include: ["builtin:network"]
content:
  female_name: { dictionary: people/female.txt }
  male_name: { dictionary: people/male.txt }
  first_name: { choice: [{ ref: female_name }, { ref: male_name }] }
  last_name: { dictionary: people/family.txt }
  name: ${ref(first_name)} ${ref(last_name)}
  username: ${lower(ref(first_name))}${int(1, 9999)}
  email: ${lower(ref(first_name))}.${lower(ref(last_name))}${int(1, 999)}@${ref(network.mail_domain)}
  age:
    weighted:
      - { weight: 22, value: "${int(18, 29)}" }
      - { weight: 50, value: "${int(30, 59)}" }
      - { weight: 20, value: "${int(60, 74)}" }
      - { weight: 8, value: "${int(75, 95)}" }
  job:
    choice: [accountant, architect, baker, carpenter, cashier, chef, cleaner, dentist, designer,
      doctor, driver, electrician, engineer, farmer, journalist, lawyer, librarian, manager,
      mechanic, musician, nurse, pharmacist, pilot, plumber, programmer, researcher, teacher, waiter]
  person:
    let:
      vars:
        sex: { choice: [female, male] }
        first: ${if(sex == "female", ref(female_name), ref(male_name))}
        last: { ref: last_name }
        handle: ${lower(first)}.${lower(last)}${int(1, 999)}
      in:
        record:
          name: ${first} ${last}
          first_name: ${first}
          last_name: ${last}
          sex: ${sex}
          age: { ref: age }
          username: ${handle}
          email: ${handle}@${ref(network.mail_domain)}
          phone: { ref: network.phone }
