//! `throng score`

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::{Value, json};
use throng_analysis::{Check, Expected, Figure, Found, Judgements, LabelCheck, Scorer};
use throng_connectors::Times;
use throng_contentmodels::{Nanos, units};
use throng_scenario::Recorded;

use crate::args::loading;
use crate::console;
use crate::error::CommandError;

/// Mistakes that are shown without `--json`.
const SHOWN: usize = 20;

/// Score a file of results against a run's labels
#[derive(clap::Args)]
#[command(after_help = "Example: throng score --labels out/labels.jsonl --found alerts.jsonl \
                        --kind takeover --key account --time at --within 60s")]
pub struct Score {
    /// A run's labels.jsonl
    #[arg(long, value_name = "FILE")]
    labels: String,
    /// What the system under test found, as JSON Lines or CSV
    #[arg(long, value_name = "FILE")]
    found: String,
    /// The kind of label that it should have found [default: every kind]
    #[arg(long)]
    kind: Option<String>,
    /// The field, or dotted path, of a found record that holds a label's key
    #[arg(long, value_name = "FIELD", default_value = "key")]
    key: String,
    /// The field that holds when it was found
    #[arg(long, value_name = "FIELD", default_value = "time")]
    time: String,
    /// How long after its label a record may be
    #[arg(long, value_name = "D", value_parser = loading::duration)]
    within: Nanos,
    /// The unit of times that are plain numbers [default: told by their size]
    #[arg(long, value_parser = ["d", "h", "m", "s", "ms", "us", "ns"])]
    unit: Option<String>,
    /// day-first, month-first or a strftime pattern
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// Print one object, with every mistake
    #[arg(long)]
    json: bool,
}

/// A line of the file in which a run lists the labels of actors that were still at work when it
/// ended.
#[derive(serde::Deserialize)]
struct CutShort {
    time: String,
    kind: Value,
    key: Value,
    /// For how many seconds the labelled behaviour had been going on when the run ended.
    open_for: f64,
}

impl Score {
    fn add_cut_short_labels(&self, scorer: &mut Scorer) -> Result<(), CommandError> {
        let path = Path::new(&self.labels).with_file_name(throng_coordinator::CUT_SHORT_FILE);
        let unreadable =
            |error: &dyn Display| CommandError::bad_input(format!("{}: {error}", path.display()));
        let lines = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            lines => lines.map_err(|error| unreadable(&error))?,
        };
        let text = |json| throng_contentmodels::Value::from_json(json).to_key();
        for label in serde_json::Deserializer::from_slice(&lines).into_iter() {
            let CutShort { time, kind, key, open_for } =
                label.map_err(|error| unreadable(&error))?;
            let time =
                units::time(&time).ok_or_else(|| unreadable(&format!("`{time}` is no time")))?;
            let is_wanted = self.kind.as_ref().is_none_or(|wanted| *wanted == text(kind));
            if is_wanted && open_for < units::seconds(self.within.max(1)) {
                scorer.cut_short(&text(key), time);
            }
        }
        Ok(())
    }

    pub fn execute(self) -> Result<(), CommandError> {
        let unit = self.unit.as_deref().and_then(units::unit);
        let time_format = self.time_format.as_deref();
        let found = Recorded {
            path: &self.found,
            key: &self.key,
            time: &self.time,
            kind: None,
            unit,
            time_format,
        };
        let kind = self.kind.as_deref();
        let labels = Recorded {
            path: &self.labels,
            key: "key",
            time: "time",
            kind,
            unit: None,
            time_format: None,
        };
        let mut scorer = Scorer::new(&LabelCheck, self.within, 0);
        scorer.expect(labels.read()?.into_iter().map(|(at, key)| Expected {
            at,
            key,
            event_time: at,
            ..Expected::default()
        }));
        self.add_cut_short_labels(&mut scorer)?;
        scorer.find(found.read()?.into_iter().map(|(at, key)| Found {
            at,
            key,
            ..Found::default()
        }));
        scorer.advance(Nanos::MAX, Nanos::MAX);

        let Judgements { score, latencies, mut mistakes } = scorer.judgements;
        let mut times = Times::default();
        latencies.into_iter().for_each(|latency| times.record(latency, 1));
        mistakes.sort_by_key(|mistake| mistake.at);
        let mut figures = Figure::to_json(&LabelCheck.own_figures(&score));
        let latency = throng_coordinator::times(&times);
        let listed = mistakes
            .iter()
            .map(|mistake| mistake.to_json(LabelCheck.mistake_name(mistake.what), 0));
        if self.json {
            figures.extend([
                ("latency".into(), json!(latency)),
                ("mistakes".into(), listed.collect()),
            ]);
            return console::print(format!("{:#}\n", Value::Object(figures)).as_bytes());
        }
        let mut report = console::scores(&figures, latency.as_ref()) + "\n";
        listed.take(SHOWN).for_each(|mistake| report += &format!("{mistake}\n"));
        if mistakes.len() > SHOWN {
            report += &format!("and {} more, which `--json` lists\n", mistakes.len() - SHOWN);
        }
        console::print(report.as_bytes())
    }
}
