//! The run whose counts `/metrics` shows.

use std::sync::{Arc, Mutex};

use throng_datafactories::Role;
use throng_engine::Plan;

use crate::cluster::member::Member;
use crate::results::state::SharedBooks;

/// Holds nothing until the first run has started.
pub(crate) type SharedLatestRun = Arc<Mutex<Option<Latest>>>;

/// The run that started last. It stays after its end, so that its final counts are scraped too.
#[derive(Clone)]
pub(crate) struct Latest {
    pub run: String,
    /// Each with its channel.
    pub outputs: Vec<(usize, String)>,
    pub agents: Vec<String>,
    pub books: SharedBooks,
}

impl Latest {
    pub fn new(run: &str, plan: &Plan, members: &[Member], books: &SharedBooks) -> Self {
        let outputs = plan.channels.iter().enumerate().filter(|(_, c)| c.role == Role::Output);
        Self {
            run: run.into(),
            outputs: outputs.map(|(number, channel)| (number, channel.name.to_string())).collect(),
            agents: members.iter().map(|member| member.name().into()).collect(),
            books: books.clone(),
        }
    }
}
