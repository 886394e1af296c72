//! How two runs differ, or two sets of runs, and whether that is more than chance.

use std::collections::BTreeMap;

use serde::Serialize;
use throng_analysis::statistics::{ALPHA, Estimate, Interval, SHORTEST_SERIES, mean_of_series};
use throng_warehouse::{Reader, StoredRun};

use crate::imported::Imported;
use crate::measured::Measured;
use crate::page;

/// Times are kept to three digits, so a smaller change is none.
const RESOLUTION: f64 = 0.001;

pub struct Terms {
    /// By default the rates, the errors, and the median and p99 of the latencies.
    pub metrics: Vec<String>,
    /// The share of the first side by which the second may differ.
    pub tolerance: f64,
    /// The chance of any false alarm, over all the metrics together.
    pub alpha: f64,
}

impl Default for Terms {
    fn default() -> Self {
        Self { metrics: Vec::new(), tolerance: 0.0, alpha: ALPHA }
    }
}

#[derive(Serialize)]
pub struct Difference {
    pub metric: String,
    pub unit: &'static str,
    pub a: f64,
    pub b: f64,
    /// The second less the first, and that as a share of the first.
    pub difference: Interval,
    pub change: Interval,
    /// `worse`, `better` or `no difference shown`.
    pub verdict: &'static str,
}

/// Each figure's unit, and its values in each run that has it.
type Side = BTreeMap<String, (&'static str, Vec<Vec<f64>>)>;

fn side(reader: &Reader, runs: &[StoredRun]) -> Result<Side, String> {
    let mut side = Side::new();
    for run in runs {
        let seconds = page::summary_of(run)["wall_seconds"].as_f64();
        let seconds = seconds.ok_or_else(|| {
            format!("run {} is {}, and has no results to compare", run.id, run.status)
        })?;
        let measured = Imported::list(reader, &run.id)
            .and_then(|imported| page::axis_of(reader, run, &imported))
            .and_then(|axis| Measured::read(reader, &reader.literal(&run.id), axis));
        for (name, unit, values) in measured.map_err(|error| error.to_string())?.figures(seconds) {
            side.entry(name)
                .or_insert((unit, Vec::new()))
                .1
                .extend(Some(values).filter(|values| !values.is_empty()));
        }
    }
    Ok(side)
}

/// Several runs show how runs vary. One shows only how its own seconds do.
fn estimate(runs: &[Vec<f64>]) -> Option<Estimate> {
    match runs {
        [] => None,
        [seconds] => mean_of_series(seconds),
        _ => Some(Estimate::of(&Vec::from_iter(
            runs.iter().map(|seconds| Estimate::of(seconds).mean),
        ))),
    }
}

/// An error says in plain words why there is no answer.
pub fn compare(
    reader: &Reader,
    runs: [&[StoredRun]; 2],
    terms: &Terms,
) -> Result<Vec<Difference>, String> {
    let (first, second) = (side(reader, runs[0])?, side(reader, runs[1])?);
    let shared =
        Vec::from_iter(first.keys().filter(|name| second.contains_key(*name)).map(String::as_str));
    let is_usual = |name: &&str| {
        let is_second_best = name
            .rsplit_once(".service.")
            .is_some_and(|(output, _)| shared.contains(&&*format!("{output}.response.p50")));
        let is_zero = [&first, &second]
            .iter()
            .all(|side| side[*name].1.iter().flatten().all(|value| *value == 0.0));
        !(is_second_best || is_zero || name.ends_with(".p90") || name.ends_with(".max"))
    };
    let names = match terms.metrics.iter().find(|name| !shared.contains(&name.as_str())) {
        _ if shared.is_empty() => return Err(
            "the runs have no output or observer of the same name, so there is nothing to compare"
                .into(),
        ),
        Some(name) => {
            return Err(format!(
                "the runs do not both have `{name}`; they have {}",
                shared.join(", ")
            ));
        }
        None if terms.metrics.is_empty() => Vec::from_iter(shared.iter().copied().filter(is_usual)),
        None => terms.metrics.iter().map(String::as_str).collect(),
    };
    let estimates =
        Vec::from_iter(names.iter().filter_map(|name| {
            Some((*name, estimate(&first[*name].1)?, estimate(&second[*name].1)?))
        }));
    if estimates.len() < terms.metrics.len().max(1) {
        return Err(format!(
            "too few points: a run needs {} seconds of measurements; run for longer, or give each side several runs, as in `A1,A2 B1,B2`",
            SHORTEST_SERIES + 2
        ));
    }
    let difference = |&(name, a, b): &(&str, Estimate, Estimate)| {
        let difference = b.minus(a).interval(terms.alpha / estimates.len() as f64);
        let (margin, is_more_better) =
            (terms.tolerance.max(RESOLUTION) * a.mean, name.ends_with(".rate"));
        let verdict = match (difference.low > margin, difference.high < -margin) {
            (false, false) => "no difference shown",
            (is_more, _) if is_more == is_more_better => "better",
            _ => "worse",
        };
        Difference {
            metric: name.into(),
            unit: first[name].0,
            a: a.mean,
            b: b.mean,
            difference,
            change: difference.map(|x| x / a.mean),
            verdict,
        }
    };
    Ok(estimates.iter().map(difference).collect())
}
