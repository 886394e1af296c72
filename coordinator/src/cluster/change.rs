//! A client's request to change a run that is under way.

use throng_contentmodels::Nanos;
use throng_scenario::Scenario;
use tokio::sync::oneshot;

pub(crate) struct ChangeRequest {
    pub run: String,
    pub requested: RunChange,
    /// The change in words, as the warehouse stores it.
    pub text: String,
    /// The scenario time at which it takes effect, or why it does not.
    pub reply: oneshot::Sender<Result<Nanos, ChangeError>>,
}

pub(crate) enum RunChange {
    Pause,
    Resume,
    /// Multiplies the rate of one load entry, or of all that have a rate.
    Scale(Option<String>, f64),
    Switch(String, bool),
    /// Swaps in the scenario as compiled with other params.
    Params(Box<Scenario>),
}

/// Why a change is refused.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum ChangeError {
    #[error("the run is paused already")]
    AlreadyPaused,
    #[error("the run is not paused")]
    NotPaused,
    #[error("a `--fast` run has no common present to change at; it can only be paused")]
    NotPaced,
    #[error(
        "that would change what is fixed when a run starts: its outputs, observers, pools, \
         phases, disruptions, duration, counts of actors or initial tokens, or when entries begin \
         and end"
    )]
    Fixed,
    #[error("{message}; {hint}")]
    UnknownEntry { message: String, hint: String },
    #[error("a factor is from 0 to {most}")]
    FactorOutOfRange { most: f64 },
    #[error("only a load entry with a `rate` can be scaled; for a net, `set` one of its params")]
    NothingToScale,
}
