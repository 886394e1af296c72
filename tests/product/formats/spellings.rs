//! Numbers as people write them, and YAML's merge key.

use serde_json::json;

use crate::support::{Counts, Folder};

fn with_load(keys: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\nparams: {{ pace: 2k/s }}\noutputs: {{ o: {{ to: 'null:' }} }}\n\
         load: {{ a: {{ {keys}, do: [{{ emit: {{ output: o, value: 1 }} }}] }} }}\n"
    ))
}

#[test]
fn a_number_in_a_setting_may_have_underscores_or_a_multiplier() {
    for (keys, records) in [
        ("rate: 1_000/s, for: 1s", 1000),
        ("rate: 1.5k/s, for: 1s", 1500),
        ("rate: 0.06M/m, for: 1_500ms", 1500),
        ("rate: '${pace}', for: 1s", 2000),
        ("count: 1_200", 1200),
        ("count: 1.1k", 1100),
    ] {
        assert_eq!(Counts::of(&with_load(keys).run(""), "o").sent, records, "{keys}");
    }
}

#[test]
fn a_rate_that_cannot_be_read_is_refused_with_the_true_cause() {
    for rate in ["'1,000/s'", "1000", "1000/sec", "1__0/s", "_1/s", "1g/s"] {
        let folder = with_load(&format!("rate: {rate}, for: 1s"));
        let ended =
            folder.throng("check scenario.yaml").expect(2).says("a number, a `/` and a unit");
        assert!(!ended.stderr.contains("negative"), "{}", ended.stderr);
    }
    with_load("rate: -1k/s, for: 1s").throng("check scenario.yaml").expect(2).says("not negative");
    with_load("count: 1.0005k").throng("check scenario.yaml").expect(2).says("a whole number");
}

#[test]
fn a_merge_key_takes_the_entries_that_the_mapping_lacks() {
    let scenario = "
version: 1
outputs: { o: { to: 'file:o.jsonl' } }
load:
  a: &entry
    count: 1
    do:
      - emit: { output: o, value: { record: &first { a: 1, b: 1 } } }
      - emit: { output: o, value: { record: &second { <<: *first, a: 2, c: 2 } } }
      - emit: { output: o, value: { record: { c: 3, <<: [*first, *second] } } }
      - emit: { output: o, value: { record: { '<<': 3 } } }
  b:
    <<: *entry
    count: 2
";
    let folder = Folder::with_scenario(scenario);
    folder.run("");
    let expected = [
        json!({"a": 1, "b": 1}),
        json!({"a": 2, "b": 1, "c": 2}),
        json!({"c": 3, "a": 1, "b": 1}),
        json!({"<<": 3}),
    ];
    assert_eq!(
        folder.text("out/o.jsonl"),
        expected.map(|line| format!("{line}\n")).concat().repeat(3)
    );
    folder.write("scenario.yaml", scenario.replace("<<: *entry", "<<: entry"));
    folder
        .throng("check scenario.yaml")
        .expect(2)
        .says("merges a mapping")
        .says("scenario.yaml:13");
}
