//! Faults planted in a stand-in pipeline, crossed with each kind of observer.
//!
//! The scenario sends one burst: first accounts with one record each, then accounts with two, and
//! then a last record at which the pipeline writes out its results. Long after `within`, a record
//! on another output makes it work off what it has held back. So no count depends on timing.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::web::Web;
use crate::support::{Folder, figures};

const SINGLES: u64 = 10;
const PAIRS: u64 = 20;
/// The number of the first record that is its account's second, and that of the last record.
const SECONDS: u64 = SINGLES + PAIRS;
const LAST: u64 = SECONDS + PAIRS;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Check {
    /// The pipeline raises an alert for each account that has two records.
    Labels,
    /// It passes each record on.
    Keys,
    Fields,
    /// It counts and sums the records of each account.
    Windows,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    Drop,
    Duplicate,
    Corrupt,
    Delay,
    Stall,
    Wipe,
    Crash,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Thresholds {
    None,
    OnOtherFigures,
    OnItsOwnFigures,
}

#[derive(Clone, Debug)]
struct Planted {
    check: Check,
    fault: Fault,
    /// The records that are dropped, duplicated, corrupted or delayed.
    chosen: BTreeSet<u64>,
    /// The record at which the pipeline stalls, is wiped or crashes.
    from: u64,
}

impl Planted {
    fn new(check: Check, fault: Fault, seed: u64) -> Self {
        let random = &mut StdRng::seed_from_u64(seed);
        let among = if fault == Fault::Duplicate { 0..SINGLES } else { SECONDS..LAST };
        let draws = random.random_range(1..8);
        let chosen = (0..draws).map(|_| random.random_range(among.clone())).collect();
        Self { check, fault, chosen, from: random.random_range(SECONDS + 1..LAST) }
    }

    /// The figures that the fault makes other than zero.
    fn mistakes(&self) -> BTreeMap<&'static str, u64> {
        let (chosen, rest) = (self.chosen.len() as u64, LAST - self.from);
        let counts: &[_] = match (self.check, self.fault) {
            (_, Fault::None) => &[],
            (Check::Labels, Fault::Drop | Fault::Corrupt) => &[("missed", chosen)],
            (Check::Labels, Fault::Duplicate) => &[("false_alarms", chosen)],
            (Check::Labels, Fault::Delay) => &[("missed", chosen), ("late", chosen)],
            (Check::Labels, Fault::Stall) => &[("missed", rest), ("late", rest)],
            (Check::Labels, Fault::Wipe) => &[("missed", PAIRS)],
            (Check::Labels, Fault::Crash) => &[("missed", rest)],
            (Check::Windows, Fault::Stall) => &[("wrong", rest)],
            (Check::Windows, Fault::Wipe) => &[("wrong", rest), ("missing", SECONDS - rest)],
            (Check::Windows, Fault::Crash) => &[("wrong", rest), ("missing", 1)],
            (Check::Windows, _) | (Check::Fields, Fault::Corrupt) => &[("wrong", chosen)],
            (_, Fault::Drop) => &[("lost", chosen)],
            (_, Fault::Duplicate) => &[("duplicated", chosen)],
            (_, Fault::Corrupt) => &[("lost", chosen), ("unexpected", chosen)],
            (_, Fault::Delay) => &[("lost", chosen), ("late", chosen)],
            (_, Fault::Stall) => &[("lost", rest), ("late", rest)],
            (_, Fault::Wipe) => &[("lost", self.from)],
            (_, Fault::Crash) => &[("lost", rest + 1)],
        };
        counts.iter().copied().collect()
    }
}

impl Check {
    fn observer(self) -> &'static str {
        match self {
            Self::Labels => "expect: { label: twice }, key: account",
            Self::Keys => "expect: { output: events }, key: id",
            Self::Fields => "expect: { output: events, fields: [account, amount] }, key: id",
            Self::Windows => {
                "expect: { output: events, window: 1s, time: at, sum: amount }, key: account, \
                 window_start: at, count: n, sum: total"
            }
        }
    }

    fn mistake_figures(self) -> &'static [&'static str] {
        match self {
            Self::Labels => &["missed", "late", "false_alarms"],
            Self::Keys => &["lost", "late", "unexpected", "duplicated"],
            Self::Fields => &["lost", "late", "unexpected", "duplicated", "wrong"],
            Self::Windows => &["missing", "late", "unexpected", "wrong"],
        }
    }
}

struct Pipeline {
    planted: Planted,
    results: PathBuf,
    /// By account: its count and sum.
    totals: BTreeMap<u64, (u64, u64)>,
    unwritten: String,
    held_back: Vec<Value>,
}

impl Pipeline {
    fn take(&mut self, mut record: Value) {
        let Some(id) = record["id"].as_u64() else {
            std::mem::take(&mut self.held_back).iter().for_each(|record| self.process(record));
            return self.write_out();
        };
        let Planted { check, fault, ref chosen, from } = self.planted;
        let is_chosen = chosen.contains(&id);
        match fault {
            Fault::Drop if is_chosen => {}
            Fault::Crash if id >= from => {}
            Fault::Delay if is_chosen => self.held_back.push(record),
            Fault::Stall if (from..LAST).contains(&id) => self.held_back.push(record),
            Fault::Duplicate if is_chosen => (0..2).for_each(|_| self.process(&record)),
            Fault::Corrupt if is_chosen => {
                let field = match check {
                    Check::Labels => "account",
                    Check::Keys => "id",
                    Check::Fields | Check::Windows => "amount",
                };
                record[field] = (record[field].as_u64().unwrap() + 1000).into();
                self.process(&record);
            }
            Fault::Wipe if id == from => {
                (self.totals, self.unwritten) = Default::default();
                self.process(&record);
            }
            _ => self.process(&record),
        }
        if id == LAST {
            self.write_out();
        }
    }

    fn process(&mut self, record: &Value) {
        let account = record["account"].as_u64().unwrap();
        let (count, sum) = self.totals.entry(account).or_default();
        (*count, *sum) = (*count + 1, *sum + record["amount"].as_u64().unwrap());
        let result = match self.planted.check {
            Check::Labels if *count != 2 => return,
            Check::Labels => json!({ "account": account }),
            Check::Keys | Check::Fields => record.clone(),
            Check::Windows => {
                json!({ "account": account, "at": record["at"], "n": count, "total": sum })
            }
        };
        self.unwritten += &format!("{result}\n");
    }

    fn write_out(&mut self) {
        let mut file = std::fs::File::options().append(true).open(&self.results).unwrap();
        file.write_all(std::mem::take(&mut self.unwritten).as_bytes()).unwrap();
    }
}

fn scenario(url: &str, check: Check, thresholds: &[String]) -> String {
    let (observer, thresholds) = (check.observer(), thresholds.join(", "));
    let account = format!("${{if(index >= {SECONDS} && index < {LAST}, index - {PAIRS}, index)}}");
    let at = format!("${{if(index < {LAST}, '2026-01-01T00:00:00Z', '2026-01-01T00:00:01Z')}}");
    format!(
        r#"
version: 1
outputs:
  events: {{ to: "{url}", options: {{ connections: 1 }} }}
  control: {{ to: "{url}" }}
load:
  burst:
    count: {LAST_PLUS_ONE}
    with: {{ account: "{account}" }}
    do:
      - wait: index * 1ms
      - when: index >= {SECONDS} && index < {LAST}
        label: {{ kind: twice, key: "${{account}}" }}
      - emit:
          output: events
          value:
            record: {{ id: "${{index}}", account: "${{account}}", amount: "${{int(1, 1000000000000)}}", at: "{at}" }}
  release: {{ count: 1, begin: 4s, do: [emit: {{ output: control, value: {{ record: {{ release: true }} }} }}] }}
observe:
  results: {{ from: "file:results.jsonl", within: 3s, {observer} }}
thresholds: [{thresholds}]
"#,
        LAST_PLUS_ONE = LAST + 1
    )
}

fn thresholds(planted: &Planted, which: Thresholds) -> Vec<String> {
    let mistakes = planted.mistakes();
    let has = |figure: &&str| mistakes.contains_key(figure);
    let mut others =
        Vec::from(["errors == 0", "events.failed == 0", "events.sent > 0"].map(String::from));
    let figures = planted.check.mistake_figures().iter().copied();
    others.extend(
        figures.filter(|figure| !has(figure)).map(|figure| format!("results.{figure} == 0")),
    );
    others.push("results.found >= 0".into());
    if planted.check != Check::Windows && !["missed", "lost"].iter().any(has) {
        others.push("results.recall >= 0".into());
    }
    match which {
        Thresholds::None => Vec::new(),
        Thresholds::OnOtherFigures => others,
        Thresholds::OnItsOwnFigures => {
            mistakes.iter().map(|(figure, count)| format!("results.{figure} <= {count}")).collect()
        }
    }
}

fn try_case(planted: Planted, which: Thresholds) {
    let folder = Folder::new();
    folder.write("results.jsonl", "");
    let pipeline = Mutex::new(Pipeline {
        planted: planted.clone(),
        results: folder.path("results.jsonl"),
        totals: BTreeMap::new(),
        unwritten: String::new(),
        held_back: Vec::new(),
    });
    let web = Web::start(move |request| {
        pipeline.lock().unwrap().take(request.json());
        (200, String::new())
    });
    folder.write("scenario.yaml", scenario(&web.url, planted.check, &thresholds(&planted, which)));
    let ended = folder.throng("run scenario.yaml --out out --threads 1 --seed 1");
    let case = format!("{planted:?} with thresholds {which:?}:\n{}", ended.stderr);
    let passes = planted.fault == Fault::None || which == Thresholds::OnItsOwnFigures;
    assert_eq!(ended.status, Some(if passes { 0 } else { 1 }), "{case}");
    let (summary, mistakes) = (folder.json("out/summary.json"), planted.mistakes());
    for figure in planted.check.mistake_figures() {
        let count = mistakes.get(figure).copied().unwrap_or(0);
        assert_eq!(figures(&summary, "results", [figure]), [count], "{figure} of {case}");
    }
}

fn try_every_fault(check: Check) {
    use Fault::*;
    let faults = [None, Drop, Duplicate, Corrupt, Delay, Stall, Wipe, Crash];
    let kinds = [Thresholds::None, Thresholds::OnOtherFigures, Thresholds::OnItsOwnFigures];
    for (round, which) in (0..).zip(kinds) {
        std::thread::scope(|scope| {
            for fault in faults {
                let seed = 100 * check as u64 + 10 * fault as u64 + round;
                scope.spawn(move || try_case(Planted::new(check, fault, seed), which));
            }
        });
    }
}

#[test]
fn no_fault_of_a_detector_passes() {
    try_every_fault(Check::Labels);
}

#[test]
fn no_fault_passes_where_keys_are_compared() {
    try_every_fault(Check::Keys);
}

#[test]
fn no_fault_passes_where_fields_are_compared() {
    try_every_fault(Check::Fields);
}

#[test]
fn no_fault_passes_where_windows_are_summed() {
    try_every_fault(Check::Windows);
}
