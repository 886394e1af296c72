//! A small pipeline under test: it takes records by HTTP, and posts its results a while later.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::free_port;
use super::http::post;
use super::web::Web;

pub struct Pipeline {
    pub input: Web,
    /// Where it posts, for an observer to listen at.
    pub callback: String,
}

impl Pipeline {
    /// `work` gives a record's results, or `None` to refuse it.
    pub fn start(
        delay: Duration,
        work: impl Fn(Value) -> Option<Vec<Value>> + Send + Sync + 'static,
    ) -> Self {
        let ((results, waiting), callback) =
            (mpsc::channel(), format!("http://127.0.0.1:{}", free_port()));
        let input = Web::start(move |request| match work(request.json()) {
            Some(made) => {
                (results.send((Instant::now() + delay, made)).map_or(500, |()| 200), String::new())
            }
            None => (503, String::new()),
        });
        let url = callback.clone();
        std::thread::spawn(move || {
            for (due, made) in waiting {
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                assert!(post(&url, "", &Value::from(made).to_string()).contains(" 204 "));
            }
        });
        Self { input, callback }
    }

    /// The flags that connect the output `events` and the observer `results` to it.
    pub fn flags(&self) -> String {
        format!("--to events={} --to results={}", self.input.url, self.callback)
    }
}

/// Three hundred records in three seconds, which should each come back as `order_no`.
pub const ROUND_TRIP: &str = r#"
version: 1
duration: 3s
outputs: { events: { to: "null:" } }
load:
  orders:
    rate: 100/s
    do:
      - emit:
          output: events
          key: order-${index}
          headers: { trace: "${uuid()}" }
          value: { record: { id: "order-${index}", number: "${index}" } }
observe:
  results: { from: "file:none", expect: { output: events }, key: order_no, within: 2s }
"#;
