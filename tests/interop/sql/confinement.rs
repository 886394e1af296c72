//! A query that is wrong, or that reaches beyond its tables, is refused before anything is sent.

use crate::support::Folder;
use crate::support::cluster::Cluster;

fn scenario(from: &str, sql: &str, more: &str) -> String {
    format!(
        "version: 1\noutputs: {{ sales: {{ to: 'file:sales.jsonl' }} }}\n\
         load: {{ all: {{ count: 3, do: [emit: {{ output: sales, value: {{ record: {{ at: '${{now}}', n: '${{index}}' }} }} }}] }} }}\n\
         observe: {{ totals: {{ from: '{from}', within: 1s, expect: {{ sql: {}{more} }} }} }}",
        serde_json::json!(sql)
    )
}

#[test]
fn a_wrong_query_is_refused_with_its_place_and_a_hint() {
    for (sql, said) in [
        ("SELECT n,\n  at FROM sales", &["line 2", "`at` is a keyword"][..]),
        ("SELECT m FROM sales", &["line 1, column 8", "\"m\" not found"]),
        ("SELECT n FROM sale", &["the query's tables are `sales`"]),
        ("SELECT count(*) FROM sales", &["`count_star()`", "AS name"]),
        ("SELECT n AS _n FROM sales", &["no column to compare"]),
        ("SELECT n, n AS _due FROM sales", &["must be a TIMESTAMP"]),
        ("SELECT 1 AS n; SELECT 2 AS n", &["single SELECT"]),
    ] {
        let folder = Folder::with_scenario(&scenario("file:totals.jsonl", sql, ""));
        for command in ["check scenario.yaml", "run scenario.yaml --out out"] {
            let ended = folder.throng(command).expect(2).says("scenario.yaml:4");
            said.iter().fold(ended, |ended, text| ended.says(text));
        }
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn a_submitted_query_cannot_read_or_write_other_files_or_load_an_extension() {
    let cluster = Cluster::of(1, "");
    cluster.folder.write("secret.csv", "word\nhunter2\n");
    let [secret, made] = ["secret.csv", "made"].map(|name| cluster.folder.path(name));
    let (secret, made) = (secret.display(), made.display());
    let from = format!("http://127.0.0.1:{}", crate::support::free_port());
    for sql in [
        format!("FROM read_csv('{secret}')"),
        format!("FROM '{secret}'"),
        format!("SELECT content FROM read_text('{secret}')"),
        format!("COPY sales TO '{made}'"),
        format!("FROM sales; COPY sales TO '{made}'"),
        format!("SELECT 1 AS n;\n.shell touch {made}\n"),
        format!("FROM enable_logging(storage = 'file', storage_path = '{made}')"),
        format!("FROM read_json('{from}/data.json')"),
        "SELECT getenv('PATH') AS path".into(),
        "LOAD httpfs".into(),
    ] {
        cluster.folder.write("scenario.yaml", scenario(&from, &sql, ""));
        println!("{sql}");
        assert!(!cluster.run("").expect(2).stderr.contains("hunter2"));
        assert!(!cluster.folder.path("made").exists());
    }
}

#[test]
fn a_query_that_fails_or_never_ends_after_the_run_degrades_it() {
    for (sql, said) in [
        ("SELECT ('x' || n)::INTEGER AS n FROM sales", "Could not convert"),
        (
            "SELECT sum(n * range) AS n FROM sales, range(1000000000000000)",
            "did not finish within 2s",
        ),
    ] {
        let folder = Folder::with_scenario(&scenario("file:totals.jsonl", sql, ", timeout: 2s"));
        folder.write("totals.jsonl", "");
        let ended = folder.throng("run scenario.yaml --fast --out out");
        ended.expect(3).says("observer `totals` was not judged").says(said);
    }
}
