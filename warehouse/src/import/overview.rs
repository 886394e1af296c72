//! Summarises a long series in a few hundred points, so that a chart need not read all of it.

use std::collections::BTreeMap;

use throng_contentmodels::Nanos;

const BUCKETS: usize = 512;

#[derive(Clone, Copy)]
struct Bucket {
    count: u64,
    sum: f64,
    greatest: f64,
}

/// What had to be assumed to place a series in time, which its chart then says.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Assumed {
    /// The log is assumed to have begun with the run.
    pub start: bool,
    /// The rows are assumed to be a second apart.
    pub interval: bool,
}

/// The summary of one series. Values may arrive in any order. Whenever there are too many buckets,
/// their width is doubled.
pub struct Overview {
    width: Nanos,
    buckets: BTreeMap<Nanos, Bucket>,
    pub count: u64,
    pub first: Nanos,
    pub last: Nanos,
    pub assumed: Assumed,
}

impl Overview {
    /// A series with at most this many values is read in full, and needs no overview.
    pub const WHOLE: u64 = 4 * BUCKETS as u64;

    pub fn new() -> Self {
        Self {
            width: 1_000_000_000,
            buckets: BTreeMap::new(),
            count: 0,
            first: Nanos::MAX,
            last: Nanos::MIN,
            assumed: Assumed::default(),
        }
    }

    pub fn add(&mut self, time: Nanos, value: f64) {
        (self.count, self.first, self.last) =
            (self.count + 1, self.first.min(time), self.last.max(time));
        self.merge(time.div_euclid(self.width), Bucket { count: 1, sum: value, greatest: value });
        while self.buckets.len() > BUCKETS {
            self.width *= 2;
            std::mem::take(&mut self.buckets)
                .into_iter()
                .for_each(|(at, bucket)| self.merge(at.div_euclid(2), bucket));
        }
    }

    fn merge(&mut self, at: Nanos, more: Bucket) {
        let bucket =
            self.buckets.entry(at).or_insert(Bucket { count: 0, sum: 0.0, greatest: f64::MIN });
        *bucket = Bucket {
            count: bucket.count + more.count,
            sum: bucket.sum + more.sum,
            greatest: bucket.greatest.max(more.greatest),
        };
    }

    /// `{"width": seconds, "points": [[time, count, mean, greatest], ...]}` for a long series.
    /// `"assumed_start": true` and `"assumed_interval": true` are added where they hold, and with
    /// none of these it is empty.
    pub fn json(&self) -> String {
        let width = self.width as f64 / 1e9;
        let points = self.buckets.iter().map(|(at, b)| {
            [*at as f64 * width, b.count as f64, b.sum / b.count as f64, b.greatest]
        });
        let mut fields = serde_json::Map::new();
        let Assumed { start, interval } = self.assumed;
        for (name, holds) in [("assumed_start", start), ("assumed_interval", interval)] {
            fields.extend(holds.then(|| (name.into(), true.into())));
        }
        if self.count > Self::WHOLE {
            fields.insert("width".into(), width.into());
            fields.insert("points".into(), serde_json::json!(Vec::from_iter(points)));
        }
        if fields.is_empty() { String::new() } else { serde_json::Value::from(fields).to_string() }
    }
}

pub(crate) struct Series {
    /// The host, resource, instance and metric.
    pub names: [String; 4],
    pub overview: Overview,
}
