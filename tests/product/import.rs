//! `throng import`, on logs written here.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::warehouse::Stored;

fn imported(log: impl AsRef<[u8]>, flags: &str) -> Stored {
    let stored = Stored::sqlite();
    stored.folder.write("log.txt", log);
    stored.throng(&format!("import log.txt --run a --strict {flags}"), &[]).expect(0);
    stored
}

fn samples(stored: &Stored) -> Value {
    stored.rows("SELECT instance, metric, time, value FROM samples ORDER BY 1, 2, 3")
}

#[test]
fn s10_an_ambiguous_date_is_named_and_settled() {
    let log = "Linux 4.4.0 (db) \t04/08/17 \t_x86_64_\t(2 CPU)\n\n10:00:00  CPU  %user\n10:00:01  all   1.50\nAverage:  all   1.50\n";
    let stored = Stored::sqlite();
    stored.folder.write("log.txt", log);
    stored
        .throng("import log.txt --run a", &[])
        .expect(2)
        .says("log.txt:1")
        .says("04/08/17")
        .says("--dates");
    assert_eq!(
        samples(&imported(log, "--dates day-first")),
        json!([["all", "%user", 1501840801.0, 1.5]])
    );
    assert_eq!(
        samples(&imported(log, "--dates month-first")),
        json!([["all", "%user", 1491645601.0, 1.5]])
    );
}

#[test]
fn a_log_that_passes_midnight_goes_on_into_the_next_day() {
    let log = "Linux 4.4.0 (db) \t2026-01-01 \t_x86_64_\t(2 CPU)\n\n23:59:58  proc/s\n23:59:59    1.00\n00:00:00    2.00\n";
    assert_eq!(
        samples(&imported(log, "")),
        json!([["", "proc/s", 1767311999.0, 1.0], ["", "proc/s", 1767312000.0, 2.0]])
    );
}

#[test]
fn a_table_as_people_save_it_gives_the_same_rows() {
    let clean = samples(&imported(
        "time,disk,used\n2026-01-22 09:00:00,sda,1.5\n2026-01-22 09:00:01,sdb,2.25\n",
        "",
    ));
    assert_eq!(
        clean,
        json!([["sda", "used", 1769072400.0, 1.5], ["sdb", "used", 1769072401.0, 2.25]])
    );
    for variant in [
        "\u{feff}Time;disk;used\r\n22.01.2026 09:00:00;sda;1,5\r\n;;\r\n22.01.2026 09:00:01;sdb;2,25\r\n",
        "time,disk,used\r2026-01-22 09:00:00,sda,1.5\r2026-01-22 09:00:01,sdb,2.25\r",
        "Disks of the database\n\nTIME\tdisk\tused\n01/22/2026 9:00:00 AM\tsda\t1.5\n\n01/22/2026 9:00:01 AM\tsdb\t2.25",
        "time                 disk  used\n2026-01-22T09:00:00Z  sda   1.5\n2026-01-22T09:00:01Z  sdb  2.25\n",
    ] {
        assert_eq!(samples(&imported(variant, "")), clean, "{variant}");
    }
}

/// The patterns of Table II of the Expertus paper. Each value tells the column that it belongs in.
#[test]
fn rows_find_their_headers_in_every_pattern() {
    let mut random = rand::rngs::StdRng::seed_from_u64(2);
    for (has_records, pattern) in
        [false, true].into_iter().flat_map(|two| (0..4).map(move |pattern| (two, pattern)))
    {
        let mut widths = Vec::from_iter(1..=8);
        widths.shuffle(&mut random);
        widths.truncate(if pattern == 0 { 1 } else { random.random_range(2..=4) });
        let letter = |number: usize| char::from(b'a' + number as u8);
        let line = |width: usize, cell: &dyn Fn(usize) -> String| {
            (0..2 * width).map(|at| format!("{:>8}", cell(at))).collect::<String>() + "\n"
        };
        let header = |&width: &usize| {
            let records = (0..width)
                .map(|at| format!(" ------r{}{}------", letter(width), letter(at)))
                .collect::<String>()
                + "\n";
            (if has_records { records } else { String::new() })
                + &line(width, &|at| format!("f{}{}", letter(width), letter(at)))
        };
        let row = |&width: &usize| line(width, &|at| (100 * width + at).to_string());
        let mut lines: Vec<String> = match pattern {
            0 | 1 => widths.iter().map(|width| header(width) + &row(width).repeat(3)).collect(),
            _ => widths
                .iter()
                .map(header)
                .chain(widths.iter().cycle().take(3 * widths.len()).map(row))
                .collect(),
        };
        if pattern == 3 {
            lines.shuffle(&mut random);
        }
        let found =
            imported(lines.concat(), "").rows("SELECT resource, metric, value FROM samples");
        assert_eq!(
            found.as_array().unwrap().len(),
            6 * widths.iter().sum::<usize>(),
            "{}",
            lines.concat()
        );
        for sample in found.as_array().unwrap() {
            let value = sample[2].as_f64().unwrap() as usize;
            let (width, at) = (letter(value / 100), value % 100);
            assert_eq!(sample[1], format!("f{width}{}", letter(at)), "{}", lines.concat());
            assert!(!has_records || sample[0] == format!("r{width}{}", letter(at / 2)), "{sample}");
        }
    }
}

#[test]
fn undecidable_rows_are_listed_and_a_profile_settles_them() {
    let stored = Stored::sqlite();
    stored.folder.write("logs/db1/app.log", "time,gets\ntime,puts\n1767344400,5\n1767344400,7\n");
    stored
        .throng("import logs --run a --strict", &[])
        .expect(2)
        .says("app.log:3")
        .says("lines 1 and 2");
    stored.folder.write("profile.yaml", "version: 1\nfiles:\n  db1/*: { host: first }\n  app.log: { rows: [3 under 1, 4 under 2] }\n");
    stored.throng("import logs --run a --strict --profile profile.yaml", &[]).expect(0);
    assert_eq!(
        stored.rows("SELECT host, metric, value FROM samples ORDER BY 2"),
        json!([["first", "gets", 5.0], ["first", "puts", 7.0]])
    );
}

#[test]
fn a_ycsb_report_gives_a_sample_for_each_figure() {
    let stored = imported(
        "Loading workload...\n[OVERALL], RunTime(ms), 1200\n[READ], Operations, 480\n[READ], Return=OK, 480\n",
        "",
    );
    let expected = json!([
        ["OVERALL", "RunTime(ms)", 1200.0],
        ["READ", "Operations", 480.0],
        ["READ", "Return=OK", 480.0]
    ]);
    assert_eq!(stored.rows("SELECT instance, metric, value FROM samples ORDER BY 1, 2"), expected);
}
