//! Real Flink SQL jobs, judged by SQL: right ones, wrong ones, and one that is killed.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::process::Command;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::kafka_broker::{FLINK_EXAMPLE, Kafka};
use crate::support::running::{PATIENCE, Running};
use crate::support::{Counts, Folder, figures, seconds_of, text_of};
use crate::tshark::output_of;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/fixtures");

/// Each job of the Nexmark example, with a text in it and the bug that replaces that text.
const BUGS: [(&str, &str, &str); 13] = [
    ("q0", "extra FROM", "SUBSTRING(extra, 1, 80) FROM"),
    ("q1", "price * 0.908", "ROUND(price * 0.908, 2)"),
    ("q2", "% 123", "% 246"),
    ("q3", "'ID', ", "'ID', 'WA', "),
    ("q4", " AND b.`dateTime` <= a.expires", ""),
    ("q5", "'10' SECOND", "'8' SECOND"),
    ("q6", "place <= 10", "place <= 11"),
    ("q7", "MAX(price)", "CAST(MAX(CAST(price AS STRING)) AS BIGINT)"),
    ("q8", "GROUP BY seller,", "GROUP BY seller, category,"),
    ("hopping", "COUNT(*)", "COUNT(DISTINCT bidder)"),
    ("sessions", "'1' SECOND", "'1.1' SECOND"),
    ("quiet", "COUNT(*) FROM bid GROUP BY auction HAVING COUNT(*) <= 5", NEVER_DELETES),
    ("residents", "FROM address", IGNORES_TOMBSTONES),
];
const NEVER_DELETES: &str = "LEAST(COUNT(*), 5) FROM bid GROUP BY auction";
const IGNORES_TOMBSTONES: &str = "FROM (SELECT LAST_VALUE(state) AS state FROM moves GROUP BY id)";
const MOVES: &str =
    "CREATE TABLE moves (id BIGINT, state STRING) WITH ('topic' = 'address') LIKE stream_options;";

/// Starts the jobs of a script, after making these topics. `sh start-job` in the folder starts
/// them again, and writes the process's id to `job.pid`.
fn start_flink(folder: &Folder, kafka: &Kafka, script: &str, topics: &str) -> Running {
    folder.write("job.sql", script.replace("127.0.0.1:9092", &kafka.address));
    let jars = output_of(Command::new(format!("{FLINK_EXAMPLE}/classpath")).arg("flink-sql"));
    folder.write(
        "start-job",
        format!(
            "echo $$ >job.pid\nexec java -Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC \
             -Djava.io.tmpdir=\"$PWD\" -Dorg.slf4j.simpleLogger.defaultLogLevel=error \
             -cp '{}' '{FIXTURES}/FlinkSql.java' job.sql {} \"$@\"\n",
            String::from_utf8(jars).unwrap(),
            kafka.address
        ),
    );
    let mut command = Command::new("sh");
    command.arg("start-job").args(topics.split_whitespace()).current_dir(folder.path(""));
    let mut flink = Running::spawn(command, folder.path("flink.log"));
    let began = Instant::now();
    while !flink.log().contains("the job is running") {
        let is_starting = flink.child.try_wait().unwrap().is_none();
        assert!(is_starting && began.elapsed() < 4 * PATIENCE, "{}", flink.log());
        std::thread::sleep(Duration::from_millis(100));
    }
    flink
}

/// A committed message of a topic's only partition. A tombstone has no value.
struct Record {
    offset: i64,
    key: Option<Vec<u8>>,
    value: Option<Value>,
}

fn read_topic(kafka: &Kafka, topic: &str) -> Vec<Record> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", &kafka.address)
        .set("group.id", "test")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("fetch.wait.max.ms", "10")
        .create()
        .unwrap();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(topic, 0, Offset::Beginning).unwrap();
    consumer.assign(&partitions).unwrap();
    let mut records = Vec::new();
    loop {
        match consumer.poll(PATIENCE).unwrap() {
            Ok(message) => records.push(Record {
                offset: message.offset(),
                key: message.key().map(Vec::from),
                value: message.payload().map(|json| serde_json::from_slice(json).unwrap()),
            }),
            Err(KafkaError::PartitionEOF(_)) => return records,
            Err(error) => panic!("{topic}: {error}"),
        }
    }
}

/// A row, with one spelling for each number and time.
type Row = BTreeMap<String, String>;

fn row(object: &Value) -> Row {
    let spelling = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        if let Ok(number) = text.parse::<f64>() {
            return number.to_string();
        }
        let time = text.trim_end_matches('Z').parse::<jiff::civil::DateTime>();
        time.map_or(text, |time| time.to_string())
    };
    let fields = object.as_object().unwrap_or_else(|| panic!("{object} is no row"));
    fields.iter().map(|(name, value)| (name.clone(), spelling(value))).collect()
}

/// The rows that a topic leaves standing. Only the jobs that write upserts give their messages keys.
fn final_rows(records: &[Record]) -> Vec<Row> {
    let mut latest = BTreeMap::new();
    for record in records {
        latest.insert(record.key.as_ref().ok_or(record.offset), &record.value);
    }
    latest.into_values().flatten().map(row).collect()
}

/// How many more times each row is in `found` than in `expected`. Rows that balance are left out.
fn surplus(found: Vec<Row>, expected: Vec<Row>) -> BTreeMap<Row, i64> {
    let mut counts = BTreeMap::new();
    for (rows, step) in [(found, 1), (expected, -1)] {
        rows.into_iter().for_each(|row| *counts.entry(row).or_default() += step);
    }
    counts.retain(|_, count| *count != 0);
    counts
}

/// Adds a copy of each job with its bug, called `NAME_wrong`, and an observer for it.
fn plant_bugs(script: &mut String, scenario: &mut String) {
    *script += &format!("\n{MOVES}");
    for (job, right, wrong) in BUGS {
        let renamed = format!("{job}_wrong");
        let start = format!("CREATE TABLE {job} ");
        let statements = script.split("\n\n").find(|block| block.starts_with(&start)).unwrap();
        assert_eq!(statements.matches(right).count(), 1, "{job}");
        *script += &format!("\n\n{}", statements.replace(right, wrong).replace(job, &renamed));

        let line = scenario.lines().find(|line| line.starts_with(&format!("  {job}: "))).unwrap();
        let key = line.find(", key:").map_or("}", |at| &line[at..]);
        *scenario += &format!(
            "  {renamed}: {{ <<: *results, from: 'kafka://${{broker}}/{renamed}', \
             expect: {{ sql_file: {job}.sql }}{key}\n"
        );
    }
}

/// Equal mistakes share a line.
fn count_of(mistake: &Value) -> usize {
    mistake["count"].as_u64().unwrap_or(1) as usize
}

/// Checks that the mistakes are exactly the rows in which the wrong job's topic differs from the
/// right job's, and that each offset leads to the row that was found.
fn assert_mistakes_name_the_rows(
    job: &str,
    mistakes: &[Value],
    right: &[Record],
    wrong: &[Record],
) {
    let mut found = Vec::new();
    let mut expected = Vec::new();
    for mistake in mistakes {
        let kind = text_of(&mistake["mistake"]);
        if matches!(kind, "missing" | "wrong") {
            expected.extend(repeat_n(row(&mistake["expected"]), count_of(mistake)));
        }
        if kind != "missing" {
            found.extend(repeat_n(row(&mistake["found"]), count_of(mistake)));
            assert_eq!(mistake["partition"], 0, "{job}: {mistake}");
            let record = &wrong[mistake["offset"].as_u64().unwrap() as usize];
            assert_eq!(record.value.as_ref().map(row).as_ref(), found.last(), "{job}: {mistake}");
        }
    }
    let difference = surplus(final_rows(wrong), final_rows(right));
    let rows: i64 = difference.values().map(|count| count.abs()).sum();
    assert!(rows > 0, "the bug in {job} changed nothing");
    assert_eq!((found.len() + expected.len()) as i64, rows, "{job}");
    assert!(surplus(found, expected) == difference, "{job}: other rows are named");
}

#[test]
fn right_nexmark_jobs_score_1_and_the_mistakes_of_wrong_ones_name_the_rows() {
    let folder = Folder::new();
    folder.throng("init nexmark").expect(0);
    let mut script = folder.text("nexmark/flink.sql");
    let mut scenario = folder.text("nexmark/pipeline.yaml");
    plant_bugs(&mut script, &mut scenario);
    folder.write("nexmark/pipeline.yaml", scenario);

    let kafka = Kafka::plain();
    let results = BUGS.map(|(job, ..)| format!("{job} {job}_wrong")).join(" ");
    let flink =
        start_flink(&folder, &kafka, &script, &format!("person auction bid address {results}"));
    let ended = folder.throng(&format!(
        "run nexmark/pipeline.yaml --fast --threads 1 --out out --set broker={} --set too_late=0.2",
        kafka.address
    ));
    println!("{}\n{}", flink.log(), ended.stderr);
    let ended = ended.expect(1);
    drop(flink);

    let summary = folder.json("out/summary.json");
    for (job, ..) in BUGS {
        let right = read_topic(&kafka, job);
        let rows = final_rows(&right).len() as u64;
        assert!(rows >= 5, "{job}");
        assert_eq!(summary["observers"][job]["accuracy"], 1.0, "{job}");
        assert_eq!(figures(&summary, job, ["correct", "late", "unchecked"]), [rows, 0, 0], "{job}");

        let wrong = format!("{job}_wrong");
        assert!(summary["observers"][&wrong]["accuracy"].as_f64().unwrap() < 1.0, "{wrong}");
        let mistakes = folder.lines(&format!("out/{wrong}.mistakes.jsonl"));
        let counted = figures(&summary, &wrong, ["missing", "wrong", "unexpected", "duplicated"]);
        let listed: usize = mistakes.iter().map(count_of).sum();
        assert_eq!(counted.iter().sum::<u64>(), listed as u64, "{wrong}");
        assert_mistakes_name_the_rows(job, &mistakes, &right, &read_topic(&kafka, &wrong));
    }
    // A wrong job's mistakes fail the run, unless a busy machine kept its observer from reading.
    let reasons = summary["reasons"].to_string();
    for (job, ..) in BUGS {
        let says = |verdict: &str, job: &str| ended.stderr.contains(&format!("{verdict} {job}."));
        assert!(!says("FAILED", job) && !says("unsure", job), "{job}");
        assert!(!reasons.contains(&format!("`{job}`")), "{reasons}");
        let wrong = format!("{job}_wrong");
        assert!(says("FAILED", &wrong), "{wrong}");
    }

    // The jobs did meet deletes, records out of order, and records behind the watermark.
    assert!(read_topic(&kafka, "quiet").iter().filter(|r| r.value.is_none()).count() > 100);
    let mut newest = f64::MIN;
    let lags = Vec::from_iter(read_topic(&kafka, "bid").into_iter().map(|bid| {
        let time = seconds_of(&bid.value.unwrap()["dateTime"]);
        newest = newest.max(time);
        newest - time
    }));
    assert!(lags.iter().filter(|lag| (0.05..4.0).contains(*lag)).count() > 500);
    assert!(lags.iter().filter(|lag| **lag > 14.0).count() > 100);
}

/// Ends the job that a disruption started, which is no child of the test.
struct RestartedJob<'a>(&'a Folder);

impl Drop for RestartedJob<'_> {
    fn drop(&mut self) {
        let id = std::fs::read_to_string(self.0.path("job.pid")).unwrap_or_default();
        // Only this test's job works in its folder, even if the id has been reused.
        let folder = std::fs::read_link(format!("/proc/{}/cwd", id.trim())).ok();
        if let Some(process) = id.trim().parse().ok().and_then(Pid::from_raw)
            && folder.is_some()
            && folder == self.0.path("").canonicalize().ok()
        {
            let _ = kill_process(process, Signal::KILL);
        }
    }
}

#[test]
fn after_a_crash_exactly_once_is_right_and_at_least_once_has_its_true_duplicates() {
    let fixture = |name| std::fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap();
    let folder = Folder::with_scenario(&fixture("flink-crash.yaml"));
    let kafka = Kafka::plain();
    let topics = "bid exactly_once totals at_least_once";
    let mut first = start_flink(&folder, &kafka, &fixture("flink-crash.sql"), topics);
    let _second = RestartedJob(&folder);
    let ended = folder.throng(&format!(
        "run scenario.yaml --allow-commands --threads 1 --out out --set broker={}",
        kafka.address
    ));
    println!("{}\n{}", ended.stderr, folder.text("restarted.log"));
    assert_eq!(first.wait().status, None, "a signal ended the first job");
    assert!(folder.text("restarted.log").contains("resuming from"));

    let summary = folder.json("out/summary.json");
    let sent = Counts::of(&summary, "bid").sent;
    let names = ["correct", "duplicated", "missing", "wrong", "unexpected"];
    assert_eq!(figures(&summary, "exactly_once", names), [sent, 0, 0, 0, 0]);
    // The crash left records of an aborted transaction in that topic, which must not count. Each
    // checkpoint also adds one marker.
    assert!(kafka.end_of("exactly_once", 0) as u64 > sent + 100);
    assert_eq!(summary["observers"]["totals"]["accuracy"], 1.0);

    // Kafka's own tool counts the copies.
    let repeated = kafka.held("at_least_once") - sent;
    assert!(repeated > 100, "{repeated}");
    assert_eq!(figures(&summary, "at_least_once", names), [sent, repeated, 0, 0, 0]);
    let crash = &summary["disruptions"]["crash"];
    assert_eq!([&crash["lost"], &crash["repeated"]], [0, repeated]);
    let mistakes = folder.lines("out/at_least_once.mistakes.jsonl");
    let [once, repeating] = ["exactly_once", "at_least_once"].map(|name| read_topic(&kafka, name));
    assert_mistakes_name_the_rows("at_least_once", &mistakes, &once, &repeating);

    // The run passes, since the duplicates are allowed. A busy machine may only delay it.
    let reasons = summary["reasons"].as_array().unwrap();
    for reason in reasons.iter().map(text_of) {
        let delays = ["the rate was not reached", "`at_least_once`: in an outage"];
        assert!(delays.iter().any(|delay| reason.contains(delay)), "{reason}");
    }
    ended.expect(if reasons.is_empty() { 0 } else { 3 });
}
