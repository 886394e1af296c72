//! Nets for M/M/c queues against Erlang's C formula. Each is also shown to miss a wrong theory.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::support::Folder;

/// Each actor is a queue of its own, so their mean waits are independent samples.
const QUEUES: usize = 20;

const SCENARIO: &str = r#"
version: 1
seed: 11
duration: 2500s
params: { queues: 1, servers: 1, service: 1s }
outputs:
  waits: { to: "file:waits.jsonl" }
nets:
  shop:
    places:
      line: { order: fifo }
      idle: { count: "${servers}" }
    transitions:
      arrive:
        delay: exponential(1s)
        put: { line: ["${elapsed}"] }
      serve:
        take: { arrived: line, server: idle }
        do:
          - when: arrived > 100s
            emit: { output: waits, value: { list: ["${index}", "${elapsed - arrived}"] } }
        hold: exponential(service)
        put: idle
load:
  shops: { count: "${queues}", net: shop }
"#;

/// The mean wait before service in seconds, with one arrival a second.
fn erlang_c_wait(servers: u32, service: f64) -> f64 {
    let blocked = (1..=servers).fold(1.0, |b, k| service * b / (f64::from(k) + service * b));
    let servers = f64::from(servers);
    let waits = blocked / (1.0 - service / servers * (1.0 - blocked));
    waits * service / (servers - service)
}

/// The 99.9% confidence interval of the mean wait.
fn mean_wait(servers: u32, service: f64) -> std::ops::Range<f64> {
    let folder = Folder::with_scenario(SCENARIO);
    folder.run(&format!("--set queues={QUEUES} --set servers={servers} --set service={service}s"));
    let mut waits = vec![Vec::new(); QUEUES];
    for line in folder.lines("out/waits.jsonl") {
        waits[line[0].as_u64().unwrap() as usize].push(line[1].as_f64().unwrap());
    }
    let means: Vec<f64> = waits.iter().map(|waits| waits.mean()).collect();
    let t = StudentsT::new(0.0, 1.0, QUEUES as f64 - 1.0).unwrap().inverse_cdf(0.9995);
    let (mean, margin) = ((&means).mean(), t * (&means).std_dev() / (QUEUES as f64).sqrt());
    mean - margin..mean + margin
}

#[test]
fn the_formula_gives_the_closed_forms_for_one_and_two_servers() {
    assert!((erlang_c_wait(1, 0.5) - 0.5 * 0.5 / (1.0 - 0.5)).abs() < 1e-12);
    assert!((erlang_c_wait(2, 1.0) - 0.25 / (1.0 - 0.25)).abs() < 1e-12);
}

#[test]
fn an_m_m_1_queue_waits_as_theory_says() {
    let found = mean_wait(1, 0.6);
    assert!(found.contains(&erlang_c_wait(1, 0.6)), "{found:?}");
    assert!(!found.contains(&erlang_c_wait(1, 0.66)), "{found:?} also fits slower service");
    assert!(!found.contains(&(erlang_c_wait(1, 0.6) / 2.0)), "{found:?} also fits M/D/1");
}

#[test]
fn an_m_m_c_queue_waits_as_theory_says() {
    let found = mean_wait(3, 2.0);
    assert!(found.contains(&erlang_c_wait(3, 2.0)), "{found:?}");
    assert!(!found.contains(&erlang_c_wait(4, 2.0)), "{found:?} also fits four servers");
    assert!(!found.contains(&erlang_c_wait(1, 2.0 / 3.0)), "{found:?} also fits one fast server");
}
