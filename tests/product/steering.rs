//! `throng control`: changes to a run that is under way.

use std::time::Duration;

use serde_json::Value;

use crate::support::Counts;
use crate::support::cluster::{Cluster, counting};
use crate::support::running::wait_until;
use crate::support::target::Target;

const SHOP: &str = "version: 1\nduration: 10m\nparams: { linked: true, price: 1, people: 1 }\n\
    outputs: { out: { to: 'file:out.jsonl' } }\nload:\n  \
    idle: { count: '${people}', do: [wait: 1h] }\n  \
    users:\n    rate: 100/s\n    do:\n      - emit: { output: out, value: { record: {\n          \
      at: '${elapsed}', index: '${index}', price: '${price}', linked: '${linked}' } } }\n";

#[test]
fn a_pause_holds_everything_and_costs_no_item() {
    let target = Target::new();
    let cluster = Cluster::of(2, &counting(&target.url, 3));
    let run = cluster.detach("");
    target.wait_for(10);
    cluster.throng("control resume").expect(2).says("not paused");
    cluster.throng("control pause").expect(0);
    wait_until("it is paused", || cluster.status(&run) == "paused");
    std::thread::sleep(Duration::from_millis(500));
    let held = target.count();
    std::thread::sleep(Duration::from_millis(1500));
    assert!(held < 300 && target.count() == held);
    cluster.throng("control resume").expect(0);
    let (_, summary) = cluster.follow(&run);
    assert_eq!(Counts::of(&summary, "feed").sent, 300);
    assert_eq!(cluster.folder.lines("out/kept.jsonl"), Vec::from_iter(0..300));
}

#[test]
fn each_change_holds_on_every_agent_from_its_time_and_is_stored() {
    let cluster = Cluster::of(3, SHOP);
    let run = cluster.detach("");
    let file = cluster.folder.path(&format!("data/runs/{run}/out.jsonl"));
    wait_until("it runs", || file.metadata().is_ok_and(|file| file.len() > 0));
    let changes = ["scale 3 users", "set price=7", "off linked", "off users", "on users"];
    for change in changes {
        cluster.throng(&format!("control {change}")).expect(0);
        std::thread::sleep(Duration::from_millis(500));
    }
    for (change, cause) in [
        ("set people=2", "fixed when a run starts"),
        ("set prise=2", "did you mean `price`"),
        ("scale 2 idle", "only a load entry with a `rate`"),
        ("off user", "did you mean `users`"),
    ] {
        cluster.throng(&format!("control {change}")).expect(2).says(cause);
    }
    std::thread::sleep(Duration::from_secs(1));
    cluster.throng("stop").expect(0);
    let (_, summary) = cluster.follow(&run);
    let stored = "SELECT group_concat(change, ';') FROM changes";
    let stored: String = cluster.warehouse().query_row(stored, [], |row| row.get(0)).unwrap();
    assert_eq!(stored, changes.join(";"));

    let at = |record: &Value| record["at"].as_f64().unwrap();
    let [scaled, priced, unlinked, off, on] = [0, 1, 2, 3, 4].map(|n| at(&summary["changes"][n]));
    let records = cluster.folder.lines("out/out.jsonl");
    for (from, to, rate) in
        [(0.0, scaled, 100.0), (scaled, off, 300.0), (off, on, 0.0), (on, on + 0.2, 300.0)]
    {
        let count = records.iter().filter(|record| (from..to).contains(&at(record))).count();
        assert!((count as f64 - rate * (to - from)).abs() <= 1.0, "{count} from {from} to {to}");
    }
    for record in &records {
        assert_eq!(record["price"], if at(record) < priced { 1 } else { 7 }, "{record}");
        assert_eq!(record["linked"], at(record) < unlinked, "{record}");
    }
    assert!(records.windows(2).all(|pair| pair[0]["index"].as_u64() < pair[1]["index"].as_u64()));
}
