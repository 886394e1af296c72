//! Faults are planted in a stand-in store. Each of 20 actors writes its key twice, perhaps reads it,
//! and then writes a second key to say that it has ended. A seed chooses the keys that are harmed,
//! the size of the values, the number of agents, and whether the scenario reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::Value;
use throng_contentmodels::Seed;

use crate::support::faulty_redis::{self, OK};
use crate::support::stores::{found, scenario};
use crate::support::{Counts, Folder};

const ACTORS: u64 = 20;
const SEEDS: std::ops::Range<u64> = 0..4;
const FIGURES: [&str; 5] = ["corrupt", "stale", "missing", "revived", "lost_writes"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    /// The write of the second key is acknowledged and not applied.
    Drop,
    /// The first write is applied again after the second.
    Duplicate,
    /// The second write is stored with one bit changed.
    Corrupt,
    /// The second write is acknowledged at once, and applied when its actor has ended.
    Delay,
    /// The second write is applied and never answered.
    Stall,
    /// All data goes when the first harmed actor ends.
    Wipe,
    /// So does every connection.
    Crash,
}

impl Fault {
    /// Thresholds that hold in spite of it, since none of their figures counts it.
    fn other_thresholds(self) -> &'static str {
        match self {
            Self::None => "db.wrong == 0, db.lost_writes == 0, db.unchecked == 0",
            Self::Corrupt => "db.lost_writes == 0, db.stale < 99, db.missing < 99, db.failed < 99",
            Self::Duplicate | Self::Delay => "db.corrupt < 99, db.missing < 99, db.revived < 99",
            Self::Drop | Self::Wipe | Self::Crash => {
                "db.corrupt < 99, db.stale < 99, db.failed < 99"
            }
            Self::Stall => "db.wrong == 0, db.failed < 99, db.unsent < 99",
        }
    }
}

struct Outcome {
    status: Option<i32>,
    summary: Value,
    /// The keys that were harmed, or the writes that came before a wipe.
    planted: u64,
    /// Which case this is, for a failing assertion.
    case: String,
}

/// Gives the server's URL, and the count of writes that came before a wipe.
fn start_store(fault: Fault, harmed: BTreeSet<String>) -> (String, Arc<AtomicU64>) {
    let wiped = Arc::<AtomicU64>::default();
    let count = wiped.clone();
    let (mut written, mut delayed) = (BTreeSet::new(), BTreeMap::new());
    let mut writes = 0;
    let url = faulty_redis::start_with(move |server, command| {
        writes += u64::from(command.name == "SET");
        let key = command.key.trim_end_matches("-end");
        if command.name != "SET" || !harmed.contains(key) {
            return server.execute(command);
        }
        if key != command.key {
            if fault == Fault::Drop {
                return OK.to_vec();
            }
            server.values.extend(delayed.remove_entry(key));
            if matches!(fault, Fault::Wipe | Fault::Crash) && count.load(SeqCst) == 0 {
                count.store(writes - 1, SeqCst);
                if fault == Fault::Crash { server.crash() } else { server.values.clear() }
            }
            return server.execute(command);
        }
        let is_second = !written.insert(key.to_owned());
        let old = server.values.get(key).cloned();
        let reply = server.execute(command);
        match fault {
            Fault::Duplicate | Fault::Delay if is_second => {
                let new = server.values.insert(key.into(), old.unwrap()).unwrap();
                delayed.extend((fault == Fault::Delay).then(|| (key.to_owned(), new)));
            }
            Fault::Corrupt if is_second => server.values.get_mut(key).unwrap()[5] ^= 1,
            Fault::Stall if is_second => return Vec::new(),
            _ => {}
        }
        reply
    });
    (url, wiped)
}

fn run(fault: Fault, seed: u64, thresholds: &str) -> Outcome {
    let draw = |part: u64, below: u64| Seed::new(seed).with(part).short() % below;
    let harmed =
        BTreeSet::from_iter((0..=draw(0, 5)).map(|n| format!("k{}", draw(10 + n, ACTORS))));
    let (size, agents) = ([12, 100, 5000][draw(1, 3) as usize], 1 + seed % 2);
    // Nothing but a read in time can find a delay.
    let reads = seed / 2 % 2 == 1 || fault == Fault::Delay;
    let (url, wiped) = start_store(fault, harmed.clone());
    let timeout = if fault == Fault::Stall { "2s" } else { "30s" };
    let output = format!(
        "to: '{url}', options: {{ connections: {ACTORS}, pipeline: 1, timeout: {timeout} }}"
    );
    let actions = format!(
        "- {{ each: 2, do: [storage: {{ output: db, op: write, key: 'k${{index}}', size: {size} }}] }}
         - {{ storage: {{ output: db, op: read, key: 'k${{index}}', expect: [ok, not_found] }}, when: {reads} }}
         - storage: {{ output: db, op: write, key: 'k${{index}}-end' }}"
    );
    let text = scenario(&output, ACTORS as u32, &actions);
    let folder = Folder::with_scenario(&format!("{text}thresholds: [{thresholds}]"));
    let ended = folder
        .throng(&format!("run scenario.yaml --fast --out out --seed {seed} --agents {agents}"));
    let case =
        format!("{fault:?} with seed {seed} and thresholds [{thresholds}]:\n{}", ended.stderr);
    assert!(folder.path("out/summary.json").exists(), "{case}");
    let planted = Some(wiped.load(SeqCst)).filter(|keys| *keys > 0).unwrap_or(harmed.len() as u64);
    Outcome { status: ended.status, summary: folder.json("out/summary.json"), planted, case }
}

/// Runs a fault with each seed, with no thresholds and with thresholds on other figures.
fn outcomes(fault: Fault, seeds: std::ops::Range<u64>) -> impl Iterator<Item = Outcome> {
    seeds
        .flat_map(move |seed| ["", fault.other_thresholds()].map(|limits| run(fault, seed, limits)))
}

/// `figures` has what each harmed key adds to each of [`FIGURES`].
fn assert_fails_with(fault: Fault, figures: [u64; 5]) {
    for Outcome { status, summary, planted, case } in outcomes(fault, SEEDS) {
        assert_eq!(found(&summary, FIGURES), figures.map(|each| each * planted), "{case}");
        assert_eq!(status, Some(1), "{case}");
    }
}

#[test]
fn a_sound_store_always_passes() {
    for Outcome { status, summary, case, .. } in outcomes(Fault::None, 0..8) {
        assert_eq!((status, found(&summary, FIGURES)), (Some(0), [0; 5]), "{case}");
        let [verified, unchecked] = found(&summary, ["verified", "unchecked"]);
        assert!(verified >= 2 * ACTORS && unchecked == 0, "{case}");
    }
}

#[test]
fn each_dropped_write_is_missing() {
    assert_fails_with(Fault::Drop, [0, 0, 1, 0, 1]);
}

#[test]
fn each_old_write_that_is_applied_again_is_stale() {
    assert_fails_with(Fault::Duplicate, [0, 1, 0, 0, 1]);
}

#[test]
fn each_changed_value_is_corrupt() {
    assert_fails_with(Fault::Corrupt, [1, 0, 0, 0, 0]);
}

#[test]
fn each_write_that_shows_late_is_stale() {
    assert_fails_with(Fault::Delay, [0, 1, 0, 0, 1]);
}

#[test]
fn each_unanswered_write_is_unknown_and_degrades_the_run() {
    for Outcome { status, summary, planted, case } in outcomes(Fault::Stall, 1..3) {
        assert_eq!((status, found(&summary, FIGURES)), (Some(3), [0; 5]), "{case}");
        let unknown = [Counts::of(&summary, "db").unknown, found(&summary, ["unknown_writes"])[0]];
        assert_eq!(unknown, [planted; 2], "{case}");
    }
}

#[test]
fn a_wipe_or_a_crash_fails_the_run_though_later_writes_hide_some_of_it() {
    let all = outcomes(Fault::Wipe, SEEDS).chain(outcomes(Fault::Crash, SEEDS));
    for Outcome { status, summary, planted, case } in all {
        let [corrupt, stale, missing, revived, lost] = found(&summary, FIGURES);
        assert!((1..=planted).contains(&lost) && missing >= lost, "{planted} were wiped in {case}");
        assert_eq!((status, [corrupt, stale, revived]), (Some(1), [0; 3]), "{case}");
    }
}
