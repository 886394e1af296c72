//! The properties of `SpikesWorkload` (Claesen and others, 2021), whose times are in operations.

use std::fmt::Write;

use super::error::WorkloadError;
use super::properties::{self, ENDLESS, Properties};
use super::yaml_text::quoted;

pub struct Hotspots {
    /// The keys of a `popular` node.
    popular: String,
    export: Option<String>,
    /// The operation counts at the four corners of the spike. It repeats after `period` operations.
    corners: [u64; 4],
    period: u64,
    magnitude: f64,
    /// Operations a second outside a spike, unless there is a `target`.
    pace: f64,
}

/// If the property `hosts` is set, returns the first URL once for each of those hosts. Otherwise
/// returns `urls`.
pub fn on_each_host(properties: &Properties, urls: &[String]) -> Vec<String> {
    let (Some(hosts), Ok(url)) = (properties.text("hosts"), url::Url::parse(&urls[0])) else {
        return urls.to_vec();
    };
    let moved = |host: &str| {
        let mut url = url.clone();
        let with_port =
            host.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let _ = url.set_host(Some(with_port.map_or(host, |(host, _)| host)));
        let _ = url.set_port(with_port.map(|(_, port)| port).or(url.port()));
        url.into()
    };
    Some(Vec::from_iter(properties::items(hosts).map(moved)))
        .filter(|all| !all.is_empty())
        .unwrap_or(urls.to_vec())
}

/// The keys of an action that follow from its `object`.
pub fn placing() -> [(&'static str, String); 2] {
    [("store", "${object.store}".into()), ("structured", "${object.structured}".into())]
}

impl Hotspots {
    pub fn read(properties: &Properties, keys: u64, stores: usize) -> Result<Self, WorkloadError> {
        // The objects have a seed of their own, because the load and the run must agree on each
        // key's store.
        let mut popular = format!(
            "keys: {keys}, stores: {stores}, seed: {}, hot: {}",
            properties.count("objSeed", 0)?,
            properties.count("N", 1)?
        );
        let numbers = [
            ("powerlaw", "powerlaw", 1.2),
            ("max_pop", "maxPop", 1.0),
            ("variance", "V", 0.0),
            ("locality", "L", 0.0),
            ("placement", "objLocality", 0.0),
            ("structured", "objStructProportion", 1.0),
        ];
        for (key, name, default) in numbers {
            let _ = write!(popular, ", {key}: {:?}", properties.number(name, default)?);
        }
        for (key, name) in
            [("baseline", "objForcedPopularity"), ("surge", "objForcedPopularitySpike")]
        {
            popular
                .extend(properties.numbers(name)?.map(|weights| format!(", {key}: {weights:?}")));
        }
        popular
            .extend(properties.text("objImport").map(|file| format!(", from: {}", quoted(file))));
        let mut corners = [0; 4];
        for (at, name) in ["t0", "t1", "t2", "t3"].into_iter().enumerate() {
            corners[at] = properties.count(name, corners[at.saturating_sub(1)])?;
            if corners[at] < corners[at.saturating_sub(1)] {
                return Err(properties
                    .refuse(name, "a number of operations that is not below the one before"));
            }
        }
        let period = properties.count("t", 0)?;
        let magnitude = properties.number("M", 1.0)?;
        if period > 0 && period < corners[3] {
            return Err(properties.refuse("t", "at least `t3`, or 0 for one spike"));
        }
        let pace = 1e6 / properties.number("waitingTimeOperationNoSpike", 1000.0)?.max(0.001);
        Ok(Self {
            popular,
            export: properties.text("objExport").map(quoted),
            corners,
            period,
            magnitude,
            pace,
        })
    }

    /// A node that gives the properties of the key with this number, or else of a drawn one.
    pub fn object(&self, number: Option<&str>) -> String {
        let choice = number.map_or("spike: surge".into(), |number| format!("number: \"{number}\""));
        let export =
            self.export.as_ref().map(|file| format!(", export: {file}")).unwrap_or_default();
        format!("{{ popular: {{ {}, {choice}{export}, details: true }} }}", self.popular)
    }

    /// Returns the time by which `operations` have been made. Its unit is the interval between two
    /// operations at the base rate.
    fn time_of(&self, operations: u64) -> f64 {
        if self.period > 0 && operations > self.period {
            return (operations / self.period) as f64 * self.time_of(self.period)
                + self.time_of(operations % self.period);
        }
        let [t0, t1, t2, t3] = self.corners;
        let peak = self.magnitude;
        let pieces = [
            (0, t0, 1.0, 1.0),
            (t0, t1, 1.0, peak),
            (t1, t2, peak, peak),
            (t2, t3, peak, 1.0),
            (t3, u64::MAX, 1.0, 1.0),
        ];
        let time = |(from, to, first, last): (u64, u64, f64, f64)| {
            let made = (operations.clamp(from, to) - from) as f64;
            // Where the rate is linear in time, its square is linear in operations.
            let reached = (first * first
                + (last * last - first * first) * made / (to - from).max(1) as f64)
                .sqrt();
            2.0 * made / (first + reached)
        };
        pieces.into_iter().map(time).sum()
    }

    /// Returns the text of the spike and of the load entry, up to its actions.
    pub fn head(&self, target: f64, operations: u64) -> String {
        let base = if target > 0.0 { target } else { self.pace };
        let seconds = |operations| self.time_of(operations) / base;
        let [t0, t1, t2, t3] = self.corners.map(seconds);
        let magnitude = self.magnitude;
        let every = if self.period > 0 {
            format!(", every: {:.9}s", seconds(self.period))
        } else {
            String::new()
        };
        // The entry ends midway between the last operation and the next, so that rounding cannot
        // add one.
        let window = match operations {
            ENDLESS => String::new(),
            _ => {
                format!("    for: {:.9}s\n", (seconds(operations - 1) + seconds(operations)) / 2.0)
            }
        };
        format!(
            "spikes:\n  surge: {{ t0: {t0:.9}s, t1: {t1:.9}s, t2: {t2:.9}s, t3: {t3:.9}s, magnitude: {magnitude:?}{every} }}\n\
             load:\n  clients:\n    rate: {{ base: {base}/s, spike: surge }}\n{window}    with:\n      object: {}\n    do:\n",
            self.object(None)
        )
    }
}
