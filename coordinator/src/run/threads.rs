//! The handles of a run's threads: the merge of file outputs, the central engine, and the checks.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use throng_contentmodels::Nanos;
use throng_proto::clock;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::checks::scoring::ScoringInput;
use crate::checks::verifying::VerifyingInput;
use crate::run::central::Input;

#[derive(Default)]
pub(crate) struct Threads {
    pub running: JoinSet<()>,
    pub central: Option<mpsc::UnboundedSender<Input>>,
    pub scoring: Option<crossbeam_channel::Sender<ScoringInput>>,
    pub verifying: Option<crossbeam_channel::Sender<VerifyingInput>>,
    pub stopped_at: StopTime,
}

/// The clock when the run was stopped, or the greatest time until then.
#[derive(Clone)]
pub(crate) struct StopTime(Arc<AtomicI64>);

impl Default for StopTime {
    fn default() -> Self {
        Self(Arc::new(Nanos::MAX.into()))
    }
}

impl StopTime {
    pub fn since(&self) -> Option<Nanos> {
        Some(self.0.load(Relaxed)).filter(|at| *at != Nanos::MAX).map(|at| clock() - at)
    }
}

impl Threads {
    pub fn send_to_central(&self, input: Input) {
        // A thread that has ended needs no more input, so a failure to send is ignored.
        let _ = self.central.as_ref().map(|central| central.send(input).is_ok());
    }

    pub fn is_scoring(&self) -> bool {
        self.scoring.is_some()
    }

    pub fn send_to_scoring(&self, input: ScoringInput) {
        let _ = self.scoring.as_ref().map(|scoring| scoring.send(input).is_ok());
    }

    pub fn send_to_verifying(&self, input: VerifyingInput) {
        let _ = self.verifying.as_ref().map(|verifying| verifying.send(input).is_ok());
    }

    pub fn stop(&self) {
        self.send_to_scoring(ScoringInput::Stop);
        self.stopped_at.0.fetch_min(clock(), Relaxed);
        self.send_to_central(Input::Stop);
    }

    pub fn since_stop(&self) -> Option<Nanos> {
        self.stopped_at.since()
    }
}
