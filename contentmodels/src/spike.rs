//! A named surge: a multiplier that rises from 1 to a magnitude, stays there, and falls back.

mod definition;

use crate::Nanos;

#[derive(Debug)]
pub struct Spike {
    /// When it begins to rise, reaches its peak, begins to fall, and is over.
    times: [Nanos; 4],
    magnitude: f64,
    every: Option<Nanos>,
    /// The delay of each occurrence, or `None` for one that is skipped.
    delays: Vec<Option<Nanos>>,
}

impl Spike {
    #[inline]
    pub fn multiplier(&self, elapsed: Nanos) -> f64 {
        let [t0, t1, t2, t3] = self.times;
        let every = self.every.unwrap_or(Nanos::MAX);
        let occurrence = (elapsed - t0).max(0) / every;
        let Some(delay) = self.delays[occurrence as usize % self.delays.len()] else { return 1.0 };
        let height = match elapsed - occurrence * every - delay {
            t if t < t0 || t >= t3 => 0.0,
            t if t < t1 => (t - t0) as f64 / (t1 - t0) as f64,
            t if t < t2 => 1.0,
            t => (t3 - t) as f64 / (t3 - t2) as f64,
        };
        1.0 + (self.magnitude - 1.0) * height
    }

    /// Returns the time before the first occurrence.
    pub fn lead(&self) -> Nanos {
        self.times[0]
    }

    pub fn repeats(&self) -> bool {
        self.every.is_some()
    }

    /// Returns the linear segments of one cycle after the lead, each as its length and its final
    /// multiplier.
    pub fn pieces(&self) -> impl Iterator<Item = (Nanos, f64)> {
        let [t0, t1, t2, t3] = self.times;
        self.delays.iter().flat_map(move |delay| {
            let peak = delay.map_or(1.0, |_| self.magnitude);
            let delay = delay.unwrap_or(0);
            let rest = self.every.map_or(0, |every| every - delay - (t3 - t0));
            [(delay, 1.0), (t1 - t0, peak), (t2 - t1, peak), (t3 - t2, 1.0), (rest, 1.0)]
        })
    }
}
