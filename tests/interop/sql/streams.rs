//! Tables with deletes, read back from the topic that they were sent to.

use rdkafka::mocking::MockCluster;

use super::counts;
use crate::support::Folder;

/// Gives each of 20 accounts 10 versions, and then deletes every fourth account. The observer reads
/// the topic itself, which is a pipeline that copies. It gets no delete if they go to `null:`.
fn run(expect: &str, deletes: &str, status: i32) -> Folder {
    run_with_id("${index}", expect, deletes, status)
}

fn run_with_id(id: &str, expect: &str, deletes: &str, status: i32) -> Folder {
    let kafka = MockCluster::new(1).unwrap();
    kafka.create_topic("accounts", 3, 1).unwrap();
    let url = format!("kafka://{}/accounts", kafka.bootstrap_servers());
    let folder = Folder::with_scenario(&format!(
        "version: 1\nseed: 1
outputs:
  accounts: {{ to: '{url}', ordered: true }}
  aside: {{ to: 'null:' }}
load:
  owners:
    count: 20
    do:
      - each: 10
        as: version
        do:
          - emit: {{ output: accounts, key: 'a${{index}}', value: {{ record: {{ id: '{id}', balance: '${{int(1, 999999)}}' }} }} }}
          - wait: 1ms
      - when: index % 4 == 0
        do: [emit: {{ output: {deletes}, key: 'a${{index}}', tombstone: true }}]
observe:
  table: {{ from: '{url}', key: id, upsert: true, within: 2s, expect: {expect} }}"
    ));
    folder.throng("run scenario.yaml --fast --out out --threads 2").expect(status);
    folder
}

fn figures(folder: &Folder) -> [u64; 5] {
    counts(&folder.json("out/summary.json")["observers"]["table"])
}

const LATEST: &str = "{ sql: 'SELECT id, balance FROM (FROM accounts UNION ALL BY NAME FROM aside) \
                      QUALIFY row_number() OVER (PARTITION BY _key ORDER BY _sent DESC) = 1 AND NOT _tombstone' }";

#[test]
fn a_tombstone_deletes_its_row_and_a_lost_one_leaves_an_unexpected_row() {
    assert_eq!(figures(&run(LATEST, "accounts", 0)), [15, 0, 0, 0, 0]);
    let folder = run(LATEST, "aside", 1);
    assert_eq!(figures(&folder), [15, 0, 0, 5, 0]);
    let lines = folder.lines("out/table.mistakes.jsonl");
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["key"])), ["0", "4", "8", "12", "16"]);
    assert!(
        lines
            .iter()
            .all(|line| line["partition"].as_u64() < Some(3) && line["offset"].as_u64() >= Some(9))
    );
}

#[test]
fn upsert_against_an_output_compares_the_latest_record_of_each_key() {
    assert_eq!(
        figures(&run("{ output: accounts, fields: [balance] }", "accounts", 0)),
        [15, 0, 0, 0, 0]
    );
    let swapped = "{ output: accounts, fields: { balance: id } }";
    assert_eq!(figures(&run(swapped, "accounts", 1)), [0, 15, 0, 0, 0]);
}

#[test]
fn a_row_whose_records_have_several_message_keys_has_no_known_latest_record() {
    let folder = run_with_id("${index % 3}", "{ output: accounts, fields: [balance] }", "aside", 3);
    assert!(folder.json("out/summary.json")["reasons"].to_string().contains("order is not known"));
}
