//! The thread that runs central nets and the conductor, ahead of the wall clock.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use throng_contentmodels::units::MILLISECOND;
use throng_contentmodels::{Fault, Nanos};
use throng_engine::{Conductor, Engine, Plan, Roster, Tally, agent_pools};
use throng_proto::{Relay, clock, pack, to_agent, unpack};

use crate::service::Agent;

/// How far ahead of the wall clock dispatches are made. With feedback it is short, because an
/// answer cannot resume a task at a time that has been dispatched already.
const LOOKAHEAD: Nanos = 250 * MILLISECOND;
const LOOKAHEAD_WITH_FEEDBACK: Nanos = 20 * MILLISECOND;

pub(crate) enum Input {
    Report(Relay),
    Lost(std::ops::Range<usize>),
    Stop,
}

pub(crate) struct Central {
    plan: Arc<Plan>,
    engine: Engine,
    conductor: Conductor,
    /// The agent of each worker.
    agents: Vec<Agent>,
    /// The clock at which scenario time is at its beginning, if the run is paced.
    zero: Option<Nanos>,
}

impl Central {
    pub fn new(
        plan: Arc<Plan>,
        roster: &Roster,
        agents: Vec<Agent>,
        zero: Option<Nanos>,
    ) -> Result<Self, Fault> {
        let engine = Engine::new(plan.clone(), roster, roster.central(), agent_pools(&plan))?;
        Ok(Self { conductor: Conductor::new(plan.clone(), roster), plan, engine, agents, zero })
    }

    /// Runs until it is told to stop, and passes its counts to `count` as it goes.
    pub fn run(mut self, inputs: &Receiver<Input>, count: impl Fn(Tally)) -> Result<(), Fault> {
        let lookahead = if self.plan.has_feedback() { LOOKAHEAD_WITH_FEEDBACK } else { LOOKAHEAD };
        loop {
            // In steps, or a watermark that follows the clock would always be news.
            let step = lookahead / 4;
            let limit = self
                .zero
                .map_or(Nanos::MAX, |zero| (clock() - zero).max(0) / step * step + lookahead);
            let outcome = self.work(limit);
            count(self.engine.take_tally());
            count(self.conductor.take_tally());
            let rest = if outcome? { 0 } else { step };
            let mut next = inputs.recv_timeout(Duration::from_nanos(rest as u64));
            loop {
                match next {
                    Ok(Input::Report(relay)) => {
                        let report = unpack(&relay.body).map_err(Fault::limit)?;
                        self.conductor.receive(relay.worker as usize, report)?;
                    }
                    Ok(Input::Lost(mut workers)) => {
                        workers.try_for_each(|worker| self.conductor.lose(worker))?
                    }
                    Ok(Input::Stop) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
                    Err(RecvTimeoutError::Timeout) => break,
                }
                next = inputs.try_recv().map_err(|_| RecvTimeoutError::Timeout);
            }
        }
    }

    /// Gives whether there is more to do at once.
    fn work(&mut self, limit: Nanos) -> Result<bool, Fault> {
        let (own, mut heard) = (self.agents.len(), false);
        if !self.conductor.is_ahead() {
            self.engine.advance(limit)?;
        }
        if let Some(report) = self.engine.report(limit) {
            self.conductor.receive(own, report)?;
        }
        for (participant, orders) in self.conductor.orders() {
            match self.agents.get(participant) {
                Some(agent) => agent.tell(to_agent::Message::Orders(Relay {
                    worker: participant as u32,
                    body: pack(&orders),
                })),
                None => {
                    self.engine.receive(orders)?;
                    heard = true;
                }
            }
        }
        Ok(heard || (self.engine.next_time() < limit && !self.conductor.is_ahead()))
    }
}
