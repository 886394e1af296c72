//! A worker's counts by phase and by outage. Only a run with phases or disruptions has them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use throng_connectors::{Breakdown, Completion, Settlement, Spans};
use throng_contentmodels::Nanos;

/// A worker and the threads of its outputs share this, and lock it once for a batch.
#[derive(Clone)]
pub struct Breakdowns {
    pub spans: Arc<Spans>,
    /// By channel.
    counted: Arc<Mutex<Vec<Breakdown>>>,
}

impl Breakdowns {
    /// Returns `None` if there are no spans to count by.
    pub fn new(spans: &Arc<Spans>, channels: usize) -> Option<Self> {
        (!spans.is_empty()).then(|| Self {
            spans: spans.clone(),
            counted: Arc::new(Mutex::new(vec![Breakdown::default(); channels])),
        })
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Breakdown>> {
        self.counted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `clock_offset` is how far the driver's clock is ahead of scenario time.
    pub fn complete(&self, channel: usize, completions: &[Completion], clock_offset: Nanos) {
        let breakdown = &mut self.lock()[channel];
        for completion in completions {
            breakdown.complete(&self.spans, completion, completion.ended - clock_offset);
        }
    }

    /// As [`Breakdown::settle`].
    pub fn settle(
        &self,
        channel: usize,
        times: impl Iterator<Item = Nanos> + Clone,
        settlement: Settlement,
    ) -> bool {
        self.lock()[channel].settle(&self.spans, times, settlement)
    }

    /// As [`Breakdown::settle_in_phases`].
    pub fn settle_in_phases(
        &self,
        channel: usize,
        times: impl Iterator<Item = Nanos> + Clone,
        settlement: Settlement,
    ) {
        self.lock()[channel].settle_in_phases(&self.spans, times, settlement)
    }

    /// Takes what has been counted since the last call, by channel.
    pub fn take(&self) -> Vec<Breakdown> {
        self.lock().iter_mut().map(std::mem::take).collect()
    }
}
