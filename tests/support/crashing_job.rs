//! A job behind a queue, for [`ROUND_TRIP`](super::pipeline::ROUND_TRIP). It stands still while a
//! file exists, and keeps its own log of what that did.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::free_port;
use super::http::post;
use super::web::Web;

/// The job does one record in this time, which is half the time between two of the scenario's.
const SERVICE: Duration = Duration::from_millis(5);
/// How many records lie between the last checkpoint and a crash.
const UNCOMMITTED: usize = 17;

#[derive(Clone, Copy, PartialEq)]
pub enum Recovery {
    ExactlyOnce,
    /// It goes back to its last checkpoint.
    AtLeastOnce,
    /// It goes on at the end of the queue.
    AtMostOnce,
    /// The queue is down too, behind a proxy whose answer does not say whether a record arrived.
    BadGateway,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Log {
    pub pause: Duration,
    /// The records that were in the queue when the pause ended.
    pub waiting: usize,
    pub repeated: usize,
}

pub struct CrashingJob {
    input: Web,
    callback: String,
    log: Arc<Mutex<Log>>,
}

impl CrashingJob {
    pub fn start(down: PathBuf, recovery: Recovery) -> Self {
        let (queue, log) = (Arc::<Mutex<Vec<Value>>>::default(), Arc::default());
        let callback = format!("http://127.0.0.1:{}", free_port());
        let job = Job { queue: queue.clone(), down: down.clone(), recovery, url: callback.clone() };
        let input = Web::start(move |request| {
            if recovery == Recovery::BadGateway && down.exists() {
                return (502, String::new());
            }
            queue.lock().unwrap().push(request.json());
            (200, String::new())
        });
        let shared = Arc::downgrade(&log);
        std::thread::spawn(move || job.run(&shared));
        Self { input, callback, log }
    }

    /// The flags that connect the output `events` and the observer `results` to it.
    pub fn flags(&self) -> String {
        format!("--to events={} --to results={}", self.input.url, self.callback)
    }

    pub fn log(&self) -> Log {
        *self.log.lock().unwrap()
    }
}

struct Job {
    queue: Arc<Mutex<Vec<Value>>>,
    down: PathBuf,
    recovery: Recovery,
    url: String,
}

impl Job {
    /// Runs until the test has dropped the log.
    fn run(self, log: &Weak<Mutex<Log>>) {
        let (mut offset, mut paused_at, mut round) = (0, None, Instant::now());
        while let Some(log) = log.upgrade() {
            // Rounds that a busy machine has missed are made up for, so the job's speed is fixed.
            round += SERVICE;
            std::thread::sleep(round.saturating_duration_since(Instant::now()));
            if self.down.exists() {
                paused_at.get_or_insert_with(Instant::now);
                continue;
            }
            if let Some(paused_at) = paused_at.take() {
                let waiting = self.queue.lock().unwrap().len() - offset;
                let repeated = if self.recovery == Recovery::AtLeastOnce { UNCOMMITTED } else { 0 };
                offset += if self.recovery == Recovery::AtMostOnce { waiting } else { 0 };
                offset -= repeated;
                *log.lock().unwrap() = Log { pause: paused_at.elapsed(), waiting, repeated };
            }
            let record = self.queue.lock().unwrap().get(offset).cloned();
            if let Some(record) = record {
                let result = json!([{ "order_no": record["id"] }]).to_string();
                assert!(post(&self.url, "", &result).contains(" 204 "));
                offset += 1;
            }
        }
    }
}
