//! A web server's access log, in the common or the combined format.

use throng_contentmodels::Nanos;
use throng_contentmodels::table::TableError;

use crate::import::collector::{Collector, SeriesNames};
use crate::import::log::Log;

const METHODS: [&str; 9] =
    ["GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "CONNECT", "TRACE"];
const METRICS: [&str; 3] = ["requests", "status", "bytes"];

/// Parses a line into its time, the index of its method in `METHODS`, its status and its size.
fn request(line: &str) -> Option<(Nanos, usize, u16, Option<f64>)> {
    let (stamp, rest) = line.split_once(" [")?.1.split_once("] \"")?;
    let time = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", stamp)
        .ok()?
        .as_nanosecond()
        .try_into()
        .ok()?;
    let mut is_escaped = false;
    let end = rest.find(|letter| {
        let is_bare = !is_escaped;
        is_escaped = is_bare && letter == '\\';
        is_bare && letter == '"'
    })?;
    let method = METHODS.iter().position(|method| rest[..end].split(' ').next() == Some(method));
    let mut after = rest[end + 1..].split_whitespace();
    let status = after.next()?.parse().ok()?;
    let size = after.next()?.parse::<u64>().ok();
    Some((time, method.unwrap_or(METHODS.len()), status, size.map(|size| size as f64)))
}

pub fn matches_format(head: &str) -> bool {
    2 * head.lines().filter_map(request).count()
        > head.lines().filter(|line| !line.trim().is_empty()).count()
}

pub fn read(log: &Log, collector: &mut Collector) -> Result<(), TableError> {
    let mut known = [[None; METRICS.len()]; METHODS.len() + 1];
    log.each_line(|number, line| {
        let Some((time, method, status, size)) = request(line) else {
            let is_known = line.trim().is_empty() || log.settings.skips(number, line);
            if !is_known {
                collector.skip_line(number, "it is no request", line);
            }
            return Ok(());
        };
        let values = [Some(1.0), Some(status.into()), size];
        for ((series, metric), value) in known[method].iter_mut().zip(METRICS).zip(values) {
            let Some(value) = value else { continue };
            let resource = log.settings.resource.as_deref().unwrap_or("http");
            let instance = METHODS.get(method).unwrap_or(&"other");
            *series = Some(series.map_or_else(
                || collector.series(number, SeriesNames { host: "", resource, instance, metric }),
                Ok,
            )?);
            collector.add(series.unwrap_or_default(), time, value)?;
        }
        Ok(())
    })
}
