//! YCSB's text report, and the status lines that `-s` prints above it.

use throng_contentmodels::table::TableError;

use super::timestamps::{Calendar, MidnightTracker};
use crate::import::collector::{Collector, SeriesNames};
use crate::import::log::Log;

/// Parses a line of the report, such as `[READ], Operations, 503`.
fn figure(line: &str) -> Option<(&str, &str, &str)> {
    let (block, rest) = line.trim().strip_prefix('[')?.split_once("],")?;
    let (measurement, value) = rest.split_once(',')?;
    Some((block, measurement.trim(), value.trim()))
}

/// Parses a status line into its time and its figures. One looks like `2026-01-02 09:05:00:250 10
/// sec: 5000 operations; 499.9 current ops/sec;`.
fn status(line: &str) -> Option<(String, impl Iterator<Item = (&str, &str)>)> {
    let (lead, rest) = line.split_once(" sec: ")?;
    let (clock, milliseconds) = lead.rsplit_once(' ')?.0.rsplit_once(':')?;
    let figures = rest
        .split("; ")
        .take(2)
        .filter_map(|part| part.trim_end_matches([';', ' ']).split_once(' '));
    Some((format!("{clock}.{milliseconds}"), figures.filter(|(_, name)| name.contains("op"))))
}

pub fn matches_format(head: &str) -> bool {
    head.lines().any(|line| {
        figure(line).is_some_and(|(block, ..)| block == "OVERALL")
            || status(line).is_some_and(|(_, mut figures)| figures.next().is_some())
    })
}

pub fn read(log: &Log, collector: &mut Collector) -> Result<(), TableError> {
    let mut times = Calendar::new(log.settings).finish(log.settings, &mut Vec::new())?;
    let resource = log.settings.resource.as_deref().unwrap_or("ycsb");
    let mut time = times.start.unwrap_or(0);
    collector.assumed.start = !log.settings.has_own_start;
    log.each_line(|number, line| {
        let mut figures = Vec::from_iter(figure(line));
        if let Some((stamp, own)) = status(line) {
            time = times.read(number, &stamp, &mut MidnightTracker::default())?;
            collector.assumed.start = false;
            figures.extend(own.map(|(value, name)| ("STATUS", name, value)));
        }
        for (instance, metric, value) in figures {
            match value.replace(',', ".").parse::<f64>() {
                Ok(value) if value.is_finite() => {
                    let series = collector
                        .series(number, SeriesNames { host: "", resource, instance, metric })?;
                    collector.add(series, time, value)?;
                }
                // An operation that never happened has a mean of NaN.
                Ok(_) => {}
                Err(_) => collector.skip_line(number, "its value is no number", line),
            }
        }
        Ok(())
    })
}
