//! The run of one case, and what must be true of it.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::case::Case;
use super::server::Server;
use crate::support::running::{Running, wait_until};
use crate::support::{Counts, Folder};

/// Items a second. A chat item is two logins, of which prosody takes few on a busy machine.
const RATE: u64 = 10;
/// What a busy machine may add to a run, for starting and ending its processes.
const SLACK: Duration = Duration::from_secs(10);

pub struct Run {
    pub case: Case,
    folder: Folder,
    process: Running,
    /// The lines that the healthy reader has had.
    received: Arc<Mutex<Vec<String>>>,
    /// When the load is over, or at first when it would be if it began at once.
    load_ends: Instant,
}

/// How many seconds the load lasts. That of a restart lasts until [`Run::end_load`].
fn seconds_of_load(case: Case) -> u64 {
    match case {
        Case::Healthy | Case::Refusing | Case::DownAtStart => 1,
        _ => 5,
    }
}

fn scenario(server: &dyn Server, case: Case, port: u16, reader_port: u16) -> String {
    let actions =
        format!("[emit: {{ output: healthy, value: {} }}, {}]", case.item(), server.actions(case));
    let mut outputs = format!(
        "target: {{ {} }}, healthy: {{ to: 'tcp://127.0.0.1:{reader_port}' }}",
        server.output(case, port)
    );
    let load = if case == Case::Restarted {
        // Nobody knows how long a restart takes, so the load goes on until a file appears.
        outputs += ", signal: { to: 'dir:signal', verify: false }";
        format!(
            "count: 1, with: {{ next: 0, seen: not_found }}, do: [{{ while: seen != 'ok', do: [\
             spawn: {{ with: {{ n: '${{next}}' }}, do: {actions} }}, wait: {}ms, \
             {{ storage: {{ output: signal, op: read, key: end, expect: [ok, not_found] }}, as: r }}, \
             set: {{ next: '${{next + 1}}', seen: '${{r.status}}' }}] }}]",
            1000 / RATE
        )
    } else {
        let seconds = seconds_of_load(case);
        format!("rate: {RATE}/s, for: {seconds}s, with: {{ n: '${{index}}' }}, do: {actions}")
    };
    format!("version: 1\noutputs: {{ {outputs} }}\nload: {{ items: {{ {load} }} }}\n")
}

impl Run {
    /// Starts a run that reaches the server at `port`.
    pub fn start(server: &dyn Server, case: Case, port: u16) -> Self {
        let reader = TcpListener::bind("127.0.0.1:0").unwrap();
        let reader_port = reader.local_addr().unwrap().port();
        let received = Arc::<Mutex<Vec<String>>>::default();
        let lines = received.clone();
        thread::spawn(move || {
            for connection in reader.incoming().map_while(Result::ok) {
                for line in BufReader::new(connection).lines().map_while(Result::ok) {
                    lines.lock().unwrap().push(line);
                }
            }
        });
        let folder = Folder::with_scenario(&scenario(server, case, port, reader_port));
        let process = Running::start(&folder, "run scenario.yaml --out out --threads 1");
        let load_ends = Instant::now() + Duration::from_secs(seconds_of_load(case));
        Self { case, folder, process, received, load_ends }
    }

    /// How many items the load has made so far.
    pub fn progress(&self) -> u64 {
        self.received.lock().unwrap().len() as u64
    }

    /// Waits for the first second and a half of the load, after which the harm may begin.
    pub fn wait_until_under_way(&mut self) {
        wait_until("the load is under way", || {
            let has_ended = self.process.child.try_wait().unwrap().is_some();
            assert!(!has_ended, "{:?} has ended early:\n{}", self.case, self.process.log());
            self.progress() >= RATE * 3 / 2
        });
    }

    pub fn end_load(&mut self) {
        self.folder.write("out/signal/end", "now");
        self.load_ends = Instant::now();
    }

    /// Waits for the end. The last item may wait a time-out for its turn, one for a connection or a
    /// login, and one for its answer. A store then has two more to read its keys back.
    pub fn wait(&mut self) {
        let deadline = self.load_ends + 5 * self.case.timeout() + SLACK;
        while self.process.child.try_wait().unwrap().is_none() {
            let is_late = Instant::now() > deadline;
            assert!(!is_late, "{:?} has not ended in time:\n{}", self.case, self.process.log());
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Judges a run that has ended against what the server holds, and describes what is wrong.
    pub fn faults(&mut self, server: &dyn Server, held: &str) -> Option<String> {
        let case = self.case;
        let ended = self.process.wait();
        let held = case.items_in(held);
        let received = case.items_in(&self.received.lock().unwrap().concat());
        if case == Case::DownAtStart && received.is_empty() {
            // The run was given up before anything was sent to any output.
            let is_right = ended.status == Some(3) && held.is_empty();
            return (!is_right).then(|| format!("{case:?}: {:?}\n{}", ended.status, ended.stderr));
        }
        assert!(self.folder.path("out/summary.json").exists(), "{case:?}: {}", ended.stderr);
        let summary = self.folder.json("out/summary.json");
        // This also checks that the counts add up to `planned`.
        let counts = Counts::of(&summary, "target");
        let healthy = Counts::of(&summary, "healthy");
        let may_hold = server.may_hold(&counts, &self.folder);
        let made = match case {
            Case::Restarted => healthy.planned,
            _ => RATE * seconds_of_load(case),
        };
        let sent = *may_hold.start();
        let is_complete = counts.sent == counts.planned;
        let (statuses, expected_sent): (&[i32], _) = match case {
            Case::Healthy => (&[0], made..=made),
            Case::Refusing => (&[1, 3], 0..=0),
            Case::DownAtStart => (&[3], 0..=0),
            // A client that retries safely may lose nothing.
            Case::Slow | Case::Cut if is_complete => (&[0, 3], made..=made),
            // Silence is no proof of a fault, so it degrades the run and does not fail it.
            Case::Slow | Case::Cut => (&[3], 1..=made),
            Case::Stopped | Case::Killed => (&[3], 1..=made - 1),
            // A server that is starting may refuse items.
            Case::Restarted => (&[1, 3], 1..=made - 1),
        };
        // A busy machine may fall behind, which says nothing of the protocol.
        let reasons = summary["reasons"].as_array().unwrap();
        let is_only_behind = !reasons.is_empty()
            && reasons.iter().all(|reason| reason.to_string().contains("the rate was not reached"));
        let status = if is_only_behind && is_complete { Some(0) } else { ended.status };
        let checks = [
            (may_hold.contains(&(held.len() as u64)), "the counts disagree with the server"),
            (BTreeSet::from_iter(&held).len() == held.len(), "the server holds an item twice"),
            (case != Case::Refusing || held.is_empty(), "the server holds a refused item"),
            (counts.planned >= made, "items are missing from `planned`"),
            (expected_sent.contains(&sent), "`sent` does not fit the case"),
            (status.is_some_and(|status| statuses.contains(&status)), "the verdict is wrong"),
            (
                healthy.sent == made && received.iter().copied().eq(0..made),
                "the healthy output was harmed",
            ),
        ];
        let figures = format!("{counts:?}; the server holds {} of {may_hold:?}", held.len());
        println!("{case:?}: exit status {:?}, {figures}", ended.status);
        let faults = Vec::from_iter(checks.iter().filter(|check| !check.0).map(|check| check.1));
        (!faults.is_empty())
            .then(|| format!("{case:?}: {}\n{figures}\n{}", faults.join("; "), ended.stderr))
    }
}
