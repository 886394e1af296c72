//! The run whose counts `/metrics` shows.

use std::sync::{Arc, Mutex};

use throng_datafactories::ChannelRole;
use throng_engine::Plan;

use crate::cluster::member::Member;
use crate::results::state::SharedRunState;

/// Holds nothing until the first run has started.
pub(crate) type SharedLatestRun = Arc<Mutex<Option<LatestRun>>>;

/// The run that started last. It stays after its end, so that its final counts are scraped too.
#[derive(Clone)]
pub(crate) struct LatestRun {
    pub run: String,
    /// The channel and the name of each output.
    pub outputs: Vec<(usize, String)>,
    pub agents: Vec<String>,
    pub state: SharedRunState,
}

impl LatestRun {
    pub fn new(run: &str, plan: &Plan, members: &[Member], state: &SharedRunState) -> Self {
        let outputs =
            plan.channels.iter().enumerate().filter(|(_, c)| c.role == ChannelRole::Output);
        Self {
            run: run.into(),
            outputs: outputs.map(|(number, channel)| (number, channel.name.to_string())).collect(),
            agents: members.iter().map(|member| member.name().into()).collect(),
            state: state.clone(),
        }
    }
}
