//! Whether the system under test kept up with a trial of a capacity search.
//!
//! Thresholds alone do not show that. In a short trial an overloaded queue grows too little to break
//! them, and so a load above the capacity would hold.

use serde::{Deserialize, Serialize};
use throng_analysis::statistics::{Backlog, Latencies, is_rate_achieved};
use throng_coordinator::Summary;
use throng_warehouse::Reader;

use crate::wording::amount;

/// The result of the check. It is stored in the trial's folder, so that a resumed search takes the
/// same path.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BacklogCheck {
    /// How the system fell behind, if it did.
    pub fell_behind: Option<String>,
    /// Whether most of the delay was the generator's own lag.
    pub by_generator: bool,
    /// Whether some latency could not be followed over time, so that only the achieved rate was
    /// judged.
    pub is_incomplete: bool,
}

impl BacklogCheck {
    /// Checks a finished run. `duration` is the scenario's, in seconds, and `reader` reads the
    /// experiment's warehouse.
    pub fn of(summary: &Summary, duration: Option<f64>, reader: Option<&Reader>) -> Self {
        let mut check = Self::default();
        if !summary.paced {
            return check;
        }
        let run = reader.and_then(|reader| reader.find_run(&summary.run).ok().flatten());
        let stored = |names: [&str; 3]| {
            let run = run.as_ref()?;
            let (latencies, _) =
                throng_portal::stored_latencies(reader?, &run.id, run.started, names).ok()?;
            (latencies.samples() > 0.0).then_some(latencies)
        };
        let seconds = duration.unwrap_or(summary.wall_seconds).min(summary.wall_seconds);
        for (name, output) in &summary.outputs {
            let Some(response) = &output.response else { continue };
            let latencies = stored(["output", name, "response"]);
            check.follow(&format!("{name}.response"), latencies.as_ref(), seconds);
            // A run may go on after its last answer, and that wait is not the target's.
            let overrun = (summary.wall_seconds - seconds).min(response.max);
            let usual = latencies.as_ref().map_or(response.p50, Latencies::longest_at_beginning);
            if !is_rate_achieved(seconds, overrun, usual) {
                let [achieved, asked] = [seconds + overrun, seconds]
                    .map(|time| amount(output.sent as f64 / time, "/s"));
                let cause = format!("`{name}` achieved {achieved} of the {asked} that were asked");
                check.fell_behind.get_or_insert(cause);
            }
            if check.fell_behind.is_some() {
                check.by_generator =
                    output.lag.as_ref().is_some_and(|lag| 2.0 * lag.p90 > response.p90);
                return check;
            }
        }
        for (name, _) in summary.observers.iter().filter(|(_, scores)| scores.latency.is_some()) {
            let latencies = stored(["observer", name, "latency"]);
            check.follow(&format!("{name}.latency"), latencies.as_ref(), seconds);
        }
        check
    }

    fn follow(&mut self, timer: &str, latencies: Option<&Latencies>, seconds: f64) {
        match latencies.and_then(|latencies| latencies.backlog(seconds)) {
            Some(Backlog::Growing { early, late }) => {
                let [early, late] = [early, late].map(|time| amount(time, "s"));
                let cause = format!("the backlog grew: `{timer}` rose from {early} to over {late}");
                self.fell_behind.get_or_insert(cause);
            }
            Some(Backlog::Steady) => {}
            None => self.is_incomplete = true,
        }
    }
}
