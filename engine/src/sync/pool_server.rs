//! The pools that all agents share. The sync server holds them.

use std::collections::VecDeque;
use std::sync::Arc;

use throng_contentmodels::{Fault, Nanos, Pool, PoolSpec, Random, Seed, Value};

use crate::actor::identity::Address;
use crate::sync::messages::Message;

pub(crate) struct PoolServer {
    specs: Arc<[PoolSpec]>,
    pools: Vec<(Pool, VecDeque<Taker>)>,
    random: Random,
    /// How many values have been evicted from each pool.
    pub evicted: Vec<u64>,
}

/// A task that has asked a pool for a value.
#[derive(Clone, Copy)]
pub(crate) struct Taker {
    pub from: Address,
    pub time: Nanos,
    pub remove: bool,
}

impl PoolServer {
    pub fn new(specs: Arc<[PoolSpec]>, seed: Seed) -> Self {
        let pools = specs.iter().map(|_| Default::default()).collect();
        Self { specs, pools, random: seed.stream(), evicted: Vec::new() }
    }

    /// Adds a value, and answers those that wait for one.
    pub fn push(
        &mut self,
        pool: u32,
        time: Nanos,
        value: Value,
        answers: &mut Vec<Message>,
    ) -> Result<(), Fault> {
        let number = pool as usize;
        if self.pools[number].0.push(&self.specs[number], time, value)? {
            self.evicted.resize(self.specs.len(), 0);
            self.evicted[number] += 1;
        }
        while !self.pools[number].0.is_empty()
            && let Some(taker) = self.pools[number].1.pop_front()
        {
            self.take(pool, taker, true, answers);
        }
        Ok(())
    }

    /// Answers the taker, unless the pool is empty and it would `wait`.
    pub fn take(&mut self, pool: u32, taker: Taker, wait: bool, answers: &mut Vec<Message>) {
        let (values, waiting) = &mut self.pools[pool as usize];
        let (time, values) =
            match values.take(&self.specs[pool as usize], taker.remove, &mut self.random) {
                Some((pushed, value)) => (pushed.max(taker.time), vec![value]),
                None if wait => return waiting.push_back(taker),
                None => (taker.time, Vec::new()),
            };
        let popped_from = taker.remove.then_some(pool);
        answers.push(Message::Answer { to: taker.from, time, values: Ok(values), popped_from });
    }

    pub fn forget_takers(&mut self, gone: impl Fn(usize) -> bool) {
        for (_, waiting) in &mut self.pools {
            waiting.retain(|taker| !gone(taker.from.participant));
        }
    }
}
