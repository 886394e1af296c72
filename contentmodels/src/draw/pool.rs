//! Named containers of values, which let one draw reuse what another made.

use std::sync::Mutex;

use crate::{Bag, Fault, Nanos, Random, Text, Value, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolScope {
    Actor,
    Agent,
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolOrder {
    Random,
    Fifo,
    Lifo,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolSpec {
    pub name: Text,
    pub scope: PoolScope,
    pub order: PoolOrder,
    pub capacity: Option<usize>,
}

/// The values of one pool. Each keeps the time of its push, so that no actor uses it earlier.
#[derive(Clone, Debug, Default)]
pub struct Pool(Bag<(Nanos, Value)>);

/// The agent-scope pools of one agent, by pool number. Its workers share them.
pub type AgentPools = [Mutex<Pool>];

impl Pool {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a value, and says whether the oldest was evicted to make room.
    pub fn push(&mut self, spec: &PoolSpec, time: Nanos, value: Value) -> Result<bool, Fault> {
        let full = self.len() >= spec.capacity.unwrap_or(limits::POOL_VALUES);
        if full && spec.capacity.is_none() {
            return Err(Fault::limit(format!(
                "pool `{}` passed the limit of {} values; give it a `capacity`",
                spec.name,
                limits::POOL_VALUES
            )));
        }
        if let Some(oldest) = self.0.oldest().filter(|_| full) {
            self.0.remove(oldest);
        }
        self.0.push((time, value));
        Ok(full)
    }

    pub fn take(
        &mut self,
        spec: &PoolSpec,
        remove: bool,
        random: &mut Random,
    ) -> Option<(Nanos, Value)> {
        self.0.tidy();
        let position = match spec.order {
            PoolOrder::Random => self.0.random(random),
            PoolOrder::Fifo => self.0.oldest(),
            PoolOrder::Lifo => self.0.newest(),
        }?;
        if remove { self.0.remove(position) } else { self.0.get(position).cloned() }
    }
}
