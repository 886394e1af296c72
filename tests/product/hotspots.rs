//! Spikes of volume, and the `popular` node's spikes of data.

use serde_json::Value;

use crate::support::Folder;

const VIRAL: &str = "t0: 2s, t1: 4s, t2: 6s, t3: 8s, magnitude: 3, every: 20s";

/// Each record's time in seconds, and its key.
fn draw(
    folder: &Folder,
    spike: &str,
    entry: &str,
    popular: &str,
    arguments: &str,
) -> Vec<(f64, Value)> {
    folder.write("scenario.yaml", format!(
        "version: 1\nspikes: {{ viral: {{ {spike} }} }}\noutputs: {{ out: {{ to: 'file:out.jsonl' }} }}\n\
         load: {{ all: {{ {entry}, do: [emit: {{ output: out, value: {{ list: ['${{elapsed}}', popular: {{ {popular} }}] }} }}] }} }}"
    ));
    folder.run(arguments);
    folder
        .lines("out/out.jsonl")
        .into_iter()
        .map(|line| (line[0].as_f64().unwrap(), line[1].clone()))
        .collect()
}

fn within(records: &[(f64, Value)], from: f64, to: f64) -> Vec<&Value> {
    records.iter().filter(|(time, _)| (from..to).contains(time)).map(|(_, key)| key).collect()
}

#[test]
fn volume_is_the_area_under_the_spike_and_all_that_is_added_is_hot() {
    let popular = "keys: 10000, powerlaw: 1.2, max_pop: 0.3, spike: viral, hot: 1, variance: 0, locality: 1, details: true";
    let records = draw(
        &Folder::new(),
        VIRAL,
        "rate: { base: 1000/s, spike: viral }, begin: 1s",
        popular,
        "--duration 30s --seed 1",
    );
    let calm = within(&records, 8.0, 22.0);
    let baseline = calm.iter().filter(|key| key["hot"] == true).count() as f64 / calm.len() as f64;
    for (second, count) in
        [(1, 1000), (2, 1500), (3, 2500), (4, 3000), (7, 1500), (8, 1000), (25, 3000)]
    {
        let keys = within(&records, second.into(), f64::from(second) + 1.0);
        assert!(keys.len().abs_diff(count) <= 1, "{} in second {second}", keys.len());
        let hot = keys.iter().filter(|key| key["hot"] == true).count() as f64;
        assert!(
            (hot - (count as f64 - 1000.0 + 1000.0 * baseline)).abs() < 100.0,
            "{hot} in second {second}"
        );
    }
}

#[test]
fn random_spikes_move_with_the_seed_and_volume_and_data_agree() {
    let spike =
        "t0: 0s, t1: 0s, t2: 1s, t3: 1s, magnitude: 100, every: 10s, jitter: 9s, chance: 50%";
    let hot_times = |seed| {
        let popular = "baseline: [1, 0], surge: [0, 1], spike: viral";
        let records = draw(
            &Folder::new(),
            spike,
            "rate: { base: 1/s, spike: viral }",
            popular,
            &format!("--duration 2000s --seed {seed}"),
        );
        let hot = Vec::from_iter(records.iter().filter(|(_, key)| key == 1).map(|(time, _)| *time));
        assert!((records.len() - hot.len()).abs_diff(2000) < 50, "the cold key keeps its rate");
        assert!((80 * 99..120 * 99).contains(&hot.len()), "half of the spikes happen");
        assert!(
            hot.iter().any(|time| time % 10.0 > 8.0) && hot.iter().any(|time| time % 10.0 < 1.0)
        );
        hot
    };
    assert_ne!(hot_times(1), hot_times(2));
}

#[test]
fn properties_are_exported_and_reused_under_another_seed() {
    let (folder, entry) = (Folder::new(), "count: 20000, begin: 5s");
    let popular = "keys: 50, hot: 4, variance: 0.05, locality: 1, stores: 3, structured: 50%, spike: viral, export: keys.csv, details: true";
    draw(&folder, VIRAL, entry, popular, "--seed 1");
    folder.write("keys.csv", folder.bytes("out/keys.csv"));
    let table = folder.text("keys.csv");
    let rows = Vec::from_iter(table.lines().skip(1).map(|line| Vec::from_iter(line.split(','))));
    let hot = Vec::from_iter(rows.iter().filter(|row| row[2] != "0e0"));
    assert!(hot.len() == 4 && hot.iter().all(|row| row[3] == hot[0][3]), "{hot:?}");
    let records =
        draw(&folder, VIRAL, entry, "from: keys.csv, spike: viral, details: true", "--seed 2");
    for (number, row) in rows.iter().enumerate() {
        let own = Vec::from_iter(records.iter().filter(|(_, key)| key["number"] == number));
        let expected = 20_000.0
            * (row[1].parse::<f64>().unwrap() + 2.0 * row[2].parse::<f64>().unwrap())
            / 3.0;
        assert!((own.len() as f64 - expected).abs() < 5.0 * expected.sqrt() + 2.0, "key {number}");
        assert!(
            own.iter()
                .all(|(_, key)| [&key["store"], &key["structured"]].map(Value::to_string)
                    == row[3..])
        );
    }
}

#[test]
fn the_example_times_hot_and_cold_keys_apart() {
    let summary = Folder::with_example("hotspot").run("--seed 1");
    let samples = |timer: &str| summary["outputs"]["db"][timer]["samples"].as_u64().unwrap();
    assert_eq!(samples("hot") + samples("cold"), 30_000);
    assert!(samples("hot") > 9700);
}

#[test]
fn senseless_spikes_and_keys_are_refused() {
    for (spike, popular, message) in [
        ("t0: 2s, t1: 1s, t2: 6s, t3: 8s, magnitude: 3", "keys: 9", "`t1` is before `t0`"),
        (
            "t0: 2s, t1: 4s, t2: 6s, t3: 8s, magnitude: 3, every: 5s",
            "keys: 9",
            "before this one is over",
        ),
        (VIRAL, "keys: 9, spike: virus", "`viral`"),
        (VIRAL, "keys: 2, max_pop: 0.3", "do not add up"),
        (VIRAL, "keys: 9, hot: 2, variance: 0.3", "from 0 to 0.25"),
        (VIRAL, "keys: 9, powerlaw: 1", "above 1"),
        (VIRAL, "keys: 9000000000", "too many"),
        (VIRAL, "keys: 9, export: ../keys.csv", "no folder"),
    ] {
        let text = format!(
            "version: 1\nspikes: {{ viral: {{ {spike} }} }}\ncontent: {{ key: {{ popular: {{ {popular} }} }} }}"
        );
        Folder::with_scenario(&text).throng("check scenario.yaml").expect(2).says(message);
    }
}
