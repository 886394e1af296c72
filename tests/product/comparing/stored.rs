//! Runs whose every latency a test chooses, written into a warehouse as the coordinator would.

use serde_json::{Value, json};
use throng_connectors::Times;
use throng_warehouse::{Histogram, NewRun, Report, Sample, Warehouse};

use crate::support::Folder;

const SECOND: i64 = 1_000_000_000;
const STARTED: i64 = 1_767_225_600 * SECOND;

/// A paced run of one output, `api`.
pub struct Made {
    /// Each second has the response times of the requests that ended in it.
    seconds: Vec<Times>,
    pub summary: Value,
}

impl Made {
    /// `latency` gives a request's response time, in seconds, from the time at which it was due.
    pub fn new(rate: u32, seconds: u32, mut latency: impl FnMut(f64) -> f64) -> Self {
        let (count, mut windows, mut whole) = (rate * seconds, Vec::new(), Times::default());
        let mut wall_seconds = f64::from(seconds);
        for due in (0..count).map(|number| f64::from(number) / f64::from(rate)) {
            let took = latency(due);
            let second = (due + took) as usize;
            windows.resize(windows.len().max(second + 1), Times::default());
            windows[second].record((took * 1e9) as i64, 1);
            whole.record((took * 1e9) as i64, 1);
            wall_seconds = wall_seconds.max(due + took);
        }
        let [p50, p99] = [0.5, 0.99].map(|share| whole.0.value_at_quantile(share) as f64 / 1e9);
        let response = json!({ "samples": count, "p50": p50, "p99": p99 });
        let api = json!({
            "planned": count, "sent": count, "failed": 0, "unsent": 0, "unknown": 0, "response": response,
        });
        let summary = json!({
            "status": "passed", "reasons": [], "paced": true, "wall_seconds": wall_seconds,
            "outputs": { "api": api },
        });
        Self { seconds: windows, summary }
    }

    /// Requests take 5 ms, give or take 2%.
    pub fn steady() -> Self {
        Self::new(45, 30, |due| 0.005 * jitter(due))
    }

    pub fn with(mut self, change: impl FnOnce(&mut Value)) -> Self {
        change(&mut self.summary);
        self
    }

    pub fn store(&self, folder: &Folder, id: &str) {
        let mut warehouse = Warehouse::open(&folder.path("runs/warehouse.sqlite")).unwrap();
        let (name, settings_json) = ("api".into(), "{}".into());
        let run =
            NewRun { id: id.into(), name, started: STARTED, settings_json, ..NewRun::default() };
        warehouse.begin_run(&run).unwrap();
        let report = |(number, times): (i64, &Times)| {
            let (resource, instance) = ("output", "api".to_owned());
            let value = times.0.len() as f64;
            let sent = Sample { resource, instance: instance.clone(), metric: "sent", value };
            let response = Histogram {
                resource,
                instance,
                metric: "response".into(),
                encoded: times.encode(),
            };
            Report {
                host: "agent-1".into(),
                number: number as u64,
                time: STARTED + number * SECOND,
                samples: vec![sent],
                histograms: Vec::from_iter((value > 0.0).then_some(response)),
            }
        };
        warehouse.add_reports(id, &Vec::from_iter((1..).zip(&self.seconds).map(report))).unwrap();
        let status = self.summary["status"].as_str().unwrap();
        warehouse.finish_run(id, status, STARTED + 60 * SECOND, &self.summary.to_string()).unwrap();
    }
}

/// A factor within 2% of 1 that looks random.
pub fn jitter(time: f64) -> f64 {
    1.0 + 0.02 * (7919.0 * time * time).sin()
}
