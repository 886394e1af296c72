//! Prints the figures and mistakes of `throng score`.

use serde_json::{Value, json};
use throng_analysis::{Check, Figure, Judgements, Mistake};
use throng_connectors::Times;

use crate::console;
use crate::error::CommandError;

/// Mistakes that are shown without `--json`.
const SHOWN: usize = 20;

pub(super) fn print(
    check: &dyn Check,
    figures: &[Figure],
    judgements: &Judgements,
    as_json: bool,
) -> Result<(), CommandError> {
    let Judgements { latencies, counted_latencies, mistakes, .. } = judgements;
    let mut times = Times::default();
    latencies.iter().for_each(|latency| times.record(*latency, 1));
    counted_latencies.iter().for_each(|(latency, count)| times.record(*latency, *count));
    let mut figures = Figure::to_json(figures);
    let latency = throng_coordinator::times(&times);
    let line = |mistake: &Mistake| mistake.to_json(check.mistake_name(mistake.what), 0);
    let listed = mistakes.iter().map(line);
    if as_json {
        figures.extend([("latency".into(), json!(latency)), ("mistakes".into(), listed.collect())]);
        return console::print(format!("{:#}\n", Value::Object(figures)).as_bytes());
    }
    let mut report = console::scores(&figures, latency.as_ref()) + "\n";
    listed.take(SHOWN).for_each(|mistake| report += &format!("{mistake}\n"));
    if mistakes.len() > SHOWN {
        report += &format!("and {} more, which `--json` lists\n", mistakes.len() - SHOWN);
    }
    console::print(report.as_bytes())
}
