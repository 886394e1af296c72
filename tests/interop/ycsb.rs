//! Our keys and requests against those that YCSB's own core prints.

use std::collections::BTreeMap;
use std::process::Command;

use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::store_servers::class_path;
use crate::support::{Folder, shared, text_of};
use crate::tshark::output_of;

/// Each command's op and key, and a scan's length: YCSB's, and then ours.
fn both(phase: &str, workload: char, properties: &str) -> [Vec<[String; 3]>; 2] {
    let file = shared(&format!("data/ycsb/workload{workload}"));
    let settings = format!("-P {} -p fieldcount=1 -p fieldlength=1 {properties}", file.display());
    let mut java = Command::new("java");
    java.args([
        "-cp",
        &class_path("ycsb"),
        "site.ycsb.Client",
        if phase == "load" { "-load" } else { "-t" },
    ]);
    let printed = String::from_utf8(output_of(java.args(settings.split_whitespace()))).unwrap();
    let theirs = printed.lines().filter_map(|line| match Vec::from_iter(line.split(' '))[..] {
        [op, "usertable", key, length, ..] => Some(
            [op.to_lowercase().as_str(), key, if op == "SCAN" { length } else { "null" }]
                .map(String::from),
        ),
        _ => None,
    });
    let folder = Folder::new();
    folder.throng(&format!("ycsb {phase} file:ops.jsonl --out out --seed 1 {settings}")).expect(0);
    let ours = folder.lines("out/ops.jsonl").into_iter().flat_map(|line| {
        let ops = match text_of(&line["op"]) {
            "read_modify_write" => vec!["read", "update"],
            op => vec![op],
        };
        Vec::from_iter(
            ops.into_iter()
                .map(|op| [op.into(), text_of(&line["key"]).into(), line["length"].to_string()]),
        )
    });
    [theirs.collect(), ours.collect()]
}

/// The p-value of the chi-square test that two samples have one distribution. Rare values are pooled.
fn homogeneity(samples: [Vec<String>; 2]) -> f64 {
    let (sizes, mut counts) =
        (samples.each_ref().map(|sample| sample.len() as f64), BTreeMap::new());
    for (side, sample) in samples.into_iter().enumerate() {
        sample.into_iter().for_each(|value| counts.entry(value).or_insert([0.0; 2])[side] += 1.0);
    }
    let (mut cells, rare): (Vec<[f64; 2]>, Vec<_>) =
        counts.into_values().partition(|[a, b]| a + b >= 20.0);
    cells.extend(rare.into_iter().reduce(|[a, b], [c, d]| [a + c, b + d]));
    let statistic = cells
        .iter()
        .map(|[a, b]| (a * sizes[1] - b * sizes[0]).powi(2) / (sizes[0] * sizes[1] * (a + b)))
        .sum();
    ChiSquared::new(cells.len() as f64 - 1.0).map_or(1.0, |law| law.sf(statistic))
}

#[test]
fn loaded_keys_are_the_same() {
    for properties in
        ["", "-p insertorder=ordered -p zeropadding=8 -p insertstart=100 -p insertcount=50"]
    {
        let [theirs, ours] = both("load", 'a', properties);
        assert!(theirs.len() >= 50 && theirs == ours);
    }
}

#[test]
fn request_frequencies_match_by_chi_square() {
    let others = ["uniform", "hotspot", "exponential", "sequential", "latest"];
    let cases = "abcdef".chars().map(|workload| (workload, String::new()));
    let cases = cases.chain(others.map(|name| ('a', format!("-p requestdistribution={name}"))));
    for (workload, more) in cases.chain([('e', "-p scanlengthdistribution=zipfian".into())]) {
        let samples = both(
            "run",
            workload,
            &format!("-p operationcount=100000 -p insertorder=ordered {more}"),
        );
        // Where keys are added, which is the newest is itself random. So a key is known by its age,
        // or in E, where loaded keys keep their popularity, only those are compared.
        let keys = |commands: &Vec<[String; 3]>| {
            let mut newest = 999;
            Vec::from_iter(commands.iter().filter_map(|[op, key, _]| {
                let number: i64 = key["user".len()..].parse().unwrap();
                if op == "insert" {
                    assert_eq!(number, newest + 1);
                    newest = number;
                }
                assert!(number <= newest);
                let is_compared = op != "insert"
                    && (workload != 'e' || number < 1000)
                    && (workload != 'f' || op == "read");
                is_compared
                    .then(|| if workload == 'd' { newest - number } else { number }.to_string())
            }))
        };
        let column = |at: usize| {
            samples.each_ref().map(|all| all.iter().map(|one| one[at].clone()).collect())
        };
        for (what, p) in [
            ("ops", homogeneity(column(0))),
            ("keys", homogeneity(samples.each_ref().map(keys))),
            ("lengths", homogeneity(column(2))),
        ] {
            eprintln!("{what} of {workload} {more}: p = {p:.3}");
            // YCSB cannot be seeded, so the level is one that chance will hardly ever pass.
            assert!(p > 1e-5, "{what} of {workload} {more}: p = {p}");
        }
    }
}

#[test]
fn the_test_tells_distributions_apart() {
    let keys = |commands: &[[String; 3]]| commands.iter().map(|[_, key, _]| key.clone()).collect();
    let [zipfian, _] = both("run", 'c', "-p operationcount=20000");
    let [_, shifted] = both("run", 'c', "-p operationcount=20000 -p recordcount=1001");
    assert!(homogeneity([keys(&zipfian), keys(&shifted)]) < 1e-9);
}
