//! `throng score --labels`

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::Value;
use throng_analysis::{Check, Expected, Figure, Found, LabelCheck, Scorer};
use throng_contentmodels::{FieldPath, Nanos, units};
use throng_scenario::{Filter, Recorded};

use super::flags::Score;
use super::output;
use crate::error::CommandError;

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

fn add_cut_short_labels(
    flags: &Score,
    labels: &str,
    within: Nanos,
    scorer: &mut Scorer,
) -> Result<(), CommandError> {
    let path = Path::new(labels).with_file_name(throng_coordinator::CUT_SHORT_FILE);
    let unreadable =
        |error: &dyn Display| CommandError::bad_input(format!("{}: {error}", path.display()));
    let lines = match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        lines => lines.map_err(|error| unreadable(&error))?,
    };
    let text = |json| match throng_contentmodels::Value::from_json(json) {
        throng_contentmodels::Value::List(parts) if flags.key.len() > 1 => {
            FieldPath::composite_key(&parts[..])
        }
        value => value.to_key(),
    };
    for label in serde_json::Deserializer::from_slice(&lines).into_iter() {
        let CutShort { time, kind, key, open_for } = label.map_err(|error| unreadable(&error))?;
        let time = units::time(&time).ok_or_else(|| unreadable(&format!("`{time}` is no time")))?;
        let is_wanted = flags.kind.as_ref().is_none_or(|wanted| *wanted == text(kind));
        if is_wanted && open_for < units::seconds(within.max(1)) {
            scorer.cut_short(&text(key), time);
        }
    }
    Ok(())
}

pub(super) fn score(
    flags: &Score,
    path: &str,
    within: Nanos,
    filter: Option<&Filter>,
) -> Result<(), CommandError> {
    let label_key = ["key".to_owned()];
    let found = Recorded {
        path: &flags.found,
        key: if flags.key.is_empty() { &label_key } else { &flags.key },
        has_list_key: false,
        filter,
        time: &flags.time,
        kind: None,
        unit: flags.unit.as_deref().and_then(units::unit),
        time_format: flags.time_format.as_deref(),
    };
    let labels = Recorded {
        path,
        key: &label_key,
        has_list_key: flags.key.len() > 1,
        filter: None,
        time: "time",
        kind: flags.kind.as_deref(),
        unit: None,
        time_format: None,
    };
    let mut scorer = Scorer::new(&LabelCheck, within, 0);
    let (labels, _) = labels.read()?;
    scorer.expect(labels.into_iter().map(|(at, key, _)| Expected {
        at,
        key,
        event_time: at,
        ..Expected::default()
    }));
    add_cut_short_labels(flags, path, within, &mut scorer)?;
    let (results, ignored) = found.read()?;
    scorer.find(results.into_iter().map(|(at, key, line)| Found {
        at,
        key,
        offset: line as i64 - 1,
        ..Found::default()
    }));
    scorer.advance(Nanos::MAX, Nanos::MAX);

    let mut judgements = scorer.judgements;
    judgements.mistakes.sort_by_key(|mistake| mistake.at);
    let mut figures = LabelCheck.own_figures(&judgements.score);
    figures.push(Figure::count("ignored", ignored, ignored));
    output::print(&LabelCheck, &figures, &judgements, flags.json)
}
