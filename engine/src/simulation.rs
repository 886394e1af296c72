//! A whole run on one thread, in virtual time and with no I/O: for previews and tests.

mod dry_run;

use std::sync::Arc;

use throng_contentmodels::Fault;
use throng_datafactories::{Batch, Mark};
use throng_petrinet::NEVER;

use crate::{Engine, Plan, Roster, SyncServer, Tally, agent_pools};

pub struct Simulation {
    /// The workers, and then the central engine.
    engines: Vec<Engine>,
    sync_server: SyncServer,
}

impl Simulation {
    /// Makes a simulation of one agent, which matches every name and tag. No action may wait for a
    /// target's response.
    pub fn new(plan: Arc<Plan>, workers: usize) -> Result<Self, Fault> {
        let roster =
            Roster { workers, selected: vec![(0..workers).collect(); plan.selectors.len()] };
        let shared = agent_pools(&plan);
        let engines = (0..=workers).map(|number| {
            let pools = if number < workers { shared.clone() } else { agent_pools(&plan) };
            Engine::new(plan.clone(), &roster, number, pools)
        });
        Ok(Self {
            engines: engines.collect::<Result<_, _>>()?,
            sync_server: SyncServer::new(plan, &roster),
        })
    }

    /// Advances every engine once, and returns whether there is more to do. `receive` gets each
    /// worker's batches in order, with their channel.
    pub fn step(&mut self, mut receive: impl FnMut(usize, &Batch)) -> Result<bool, Fault> {
        let central = self.engines.len() - 1;
        let mut reached = Mark::END;
        for (number, engine) in self.engines.iter_mut().enumerate() {
            if number != central || !self.sync_server.is_ahead() {
                engine.advance(NEVER)?;
            }
            if let Some(report) = engine.report(NEVER) {
                self.sync_server.receive(number, report)?;
            }
            if number != central {
                reached = reached.min(engine.cut(NEVER, |channel, batch| receive(channel, batch)));
            }
        }
        for (number, update) in self.sync_server.take_updates() {
            self.engines[number].receive(update)?;
        }
        Ok(reached != Mark::END)
    }

    pub fn take_tally(&mut self) -> Tally {
        let mut tally = self.sync_server.take_tally();
        self.engines.iter_mut().for_each(|engine| tally.add(&engine.take_tally()));
        tally
    }
}
