//! Real monitors' logs, judged by what another parser made of them.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::shared;
use crate::support::warehouse::Stored;
use crate::tshark::output_of;

fn imported(name: &str) -> Stored {
    let stored = Stored::sqlite();
    stored
        .throng("import --run a", &[shared(&format!("data/logs/{name}")).to_str().unwrap()])
        .expect(0);
    stored
}

fn expected(stem: &str) -> Vec<Value> {
    serde_json::from_slice(
        &std::fs::read(shared(&format!("data/logs/{stem}.expected.json"))).unwrap(),
    )
    .unwrap()
}

#[test]
fn tables_have_their_expected_values() {
    for stem in ["iostat-centos7", "mpstat-A-centos7", "vmstat-at-centos7"] {
        let mut wanted = std::collections::BTreeMap::<_, Vec<f64>>::new();
        for record in expected(stem).into_iter().filter(|record| record["average"] != true) {
            let instance = record["device"].as_str().or(record["cpu"].as_str()).unwrap_or_default();
            for (name, value) in
                record.as_object().unwrap().iter().filter(|(name, _)| *name != "epoch")
            {
                value.as_f64().into_iter().for_each(|value| {
                    wanted.entry((instance.to_owned(), name.clone())).or_default().push(value)
                });
            }
        }
        let stored = imported(&format!("{stem}.txt"));
        assert_eq!(
            stored.number("SELECT count(*) FROM samples") as usize,
            wanted.values().map(Vec::len).sum::<usize>(),
            "{stem}"
        );
        let mut found = std::collections::BTreeMap::<_, Vec<f64>>::new();
        for row in stored
            .rows("SELECT instance, metric, value FROM samples ORDER BY time")
            .as_array()
            .unwrap()
        {
            let key = (row[0].as_str().unwrap().to_owned(), their_name(row[1].as_str().unwrap()));
            found.entry(key).or_default().push(row[2].as_f64().unwrap());
        }
        assert_eq!(found, wanted, "{stem}");
    }
    let first = expected("vmstat-at-centos7")[0]["epoch"].as_f64();
    assert_eq!(
        Some(imported("vmstat-at-centos7.txt").number("SELECT min(time) FROM samples")),
        first
    );
}

fn their_name(metric: &str) -> String {
    let vmstat = "r runnable_procs b uninterruptible_sleeping_procs swpd virtual_mem_used free free_mem inact inactive_mem active active_mem \
                  si swap_in so swap_out bi blocks_in bo blocks_out in interrupts cs context_switches us user_time sy system_time \
                  id idle_time wa io_wait_time st stolen_time";
    let words = Vec::from_iter(vmstat.split_whitespace());
    let pair = words.chunks(2).find(|pair| pair[0] == metric);
    pair.map_or(metric.to_lowercase().replace('%', "percent_").replace('/', "_"), |pair| {
        pair[1].into()
    })
}

#[test]
fn an_access_log_has_its_expected_requests() {
    let stored = imported("apache-clf.log");
    for metric in ["status", "bytes"] {
        // Their `epoch` leaves the zone out of account.
        let request = |record: &Value| {
            let time = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", record["date"].as_str()?)
                .unwrap();
            Some((time.as_second(), record[metric].as_i64()?))
        };
        let mut wanted = Vec::from_iter(expected("apache-clf").iter().filter_map(request));
        wanted.sort();
        let query = format!(
            "SELECT CAST(time AS INT), CAST(value AS INT) FROM samples WHERE metric = '{metric}' ORDER BY 1, 2"
        );
        assert_eq!(stored.rows(&query), json!(wanted));
    }
}

#[test]
fn sar_is_the_same_in_german_and_has_no_averages() {
    let [plain, german] = ["sar-C.txt", "sar-de_DE.txt"]
        .map(|name| imported(name).rows("SELECT * FROM samples ORDER BY 2, 3, 4, 5, 6"));
    assert_eq!(plain, german);
    assert_eq!(plain.as_array().unwrap().len(), 6 + 11 + 5 * 8);
    assert_eq!(plain[0], json!(["a", "linux.home", "cpu", "all", "%idle", 1561873174.0, 99.0]));
    for (name, count) in [
        ("sar-12.0.0-all.txt", 596.0),
        ("sar-iso-restart.txt", 5.0 * 6.0),
        ("dstat-0.7.0.csv", 10.0 * 26.0),
    ] {
        assert_eq!(imported(name).number("SELECT count(*) FROM samples"), count, "{name}");
    }
}

#[test]
fn the_installed_monitors_are_read_without_doubt() {
    let (stored, own) = (Stored::sqlite(), std::process::id());
    for (line, metric) in [
        ("sar -u -r -n DEV 1 2".into(), "%idle"),
        ("iostat -c -t 1 2".into(), "%iowait"),
        ("mpstat 1 2".into(), "%usr"),
        (format!("pidstat -u -r -p {own} 1 2"), "RSS"),
    ] {
        let words = Vec::from_iter(line.split(' '));
        stored.folder.write(
            "log",
            output_of(Command::new(words[0]).args(&words[1..]).env("S_TIME_FORMAT", "ISO")),
        );
        stored.throng("import log --strict --run", &[words[0]]).expect(0);
        assert_eq!(
            stored.number(&format!(
                "SELECT count(*) FROM samples WHERE run = '{}' AND metric = '{metric}'",
                words[0]
            )),
            2.0,
            "{line}"
        );
    }
}

#[test]
fn arrow_reads_the_exported_parquet() {
    let stored = imported("mpstat-A-centos7.txt");
    stored.throng("export all.parquet", &[]).expect(0);
    let script = "import json, sys, pyarrow.parquet as p; t = p.read_table(sys.argv[1]).drop(['time']); print(json.dumps([list(r.values()) for r in t.to_pylist()]))";
    let read = output_of(
        Command::new(std::env::var("THRONG_PYTHON").unwrap())
            .args(["-c", script])
            .arg(stored.folder.path("all.parquet")),
    );
    assert_eq!(
        serde_json::from_slice::<Value>(&read).unwrap(),
        stored.rows("SELECT run, host, resource, instance, metric, value FROM samples")
    );
}
