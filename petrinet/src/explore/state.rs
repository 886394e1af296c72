//! One state of a net under exploration.

use throng_contentmodels::Value;

use crate::Instance;

/// The tokens, and the actor's variables that can affect firing. The other variables are null.
#[derive(Clone)]
pub struct State {
    pub marking: Instance,
    pub variables: Vec<Value>,
    /// The firings that wait, each with its transition and what the caller needs to resume it.
    pub under_way: Vec<(usize, Value)>,
}

impl State {
    pub fn new(marking: Instance, variables: Vec<Value>) -> Self {
        Self { marking, variables, under_way: Vec::new() }
    }
}
