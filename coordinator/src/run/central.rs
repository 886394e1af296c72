//! The thread that runs central nets and the sync server, ahead of the wall clock.

use std::sync::Arc;
use std::time::Duration;

use throng_contentmodels::units::MILLISECOND;
use throng_contentmodels::{Fault, Nanos};
use throng_engine::{Change, Engine, Plan, Roster, SyncServer, Tally, agent_pools};
use throng_proto::{Relay, Timeline, pack, to_agent, unpack};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::cluster::roster::Agent;

/// How far ahead of the wall clock dispatches are made. With feedback it is short, because an
/// answer cannot resume a task at a time that has been dispatched already.
const LOOKAHEAD: Nanos = 250 * MILLISECOND;
const LOOKAHEAD_WITH_FEEDBACK: Nanos = 20 * MILLISECOND;

pub(crate) enum Input {
    Report(Relay),
    /// Workers, and the time from which their share goes to the others.
    Lost(std::ops::Range<usize>, Nanos),
    Change(Nanos, Change),
    Stop,
}

pub(crate) struct Central {
    plan: Arc<Plan>,
    engine: Engine,
    sync_server: SyncServer,
    /// The agent of each worker.
    agents: Vec<Agent>,
    /// Only a paced run has a timeline.
    timeline: Option<Timeline>,
}

impl Central {
    pub fn new(
        plan: Arc<Plan>,
        roster: &Roster,
        agents: Vec<Agent>,
        timeline: Option<Timeline>,
    ) -> Result<Self, Fault> {
        let engine = Engine::new(plan.clone(), roster, roster.central(), agent_pools(&plan))?;
        Ok(Self {
            sync_server: SyncServer::new(plan.clone(), roster),
            plan,
            engine,
            agents,
            timeline,
        })
    }

    /// Runs until it is told to stop, and passes its counts to `count` as it goes.
    pub async fn run(
        mut self,
        mut inputs: UnboundedReceiver<Input>,
        count: impl Fn(Tally),
    ) -> Result<(), Fault> {
        let lookahead = if self.plan.has_feedback() { LOOKAHEAD_WITH_FEEDBACK } else { LOOKAHEAD };
        let mut next_token_count = 0;
        loop {
            // The horizon moves in steps, or every round would send the agents a new watermark.
            let step = lookahead / 4;
            let limit = self
                .timeline
                .as_ref()
                .map_or(Nanos::MAX, |line| line.elapsed().max(0) / step * step + lookahead);
            let outcome = self.work(limit);
            if throng_proto::clock() >= next_token_count {
                next_token_count = throng_proto::clock() + throng_engine::TOKEN_COUNT_GAP;
                self.engine.count_tokens();
            }
            count(self.engine.take_tally());
            count(self.sync_server.take_tally());
            let mut next = if outcome? {
                tokio::task::yield_now().await;
                inputs.try_recv().ok()
            } else {
                let heard =
                    tokio::time::timeout(Duration::from_nanos(step as u64), inputs.recv()).await;
                heard.ok().map(|input| input.unwrap_or(Input::Stop))
            };
            while let Some(input) = next {
                match input {
                    Input::Report(relay) => {
                        let report =
                            unpack(&relay.body).map_err(|error| Fault::limit(error.to_string()))?;
                        self.sync_server.receive(relay.worker as usize, report)?;
                    }
                    Input::Lost(mut workers, from) => {
                        workers.try_for_each(|worker| self.sync_server.lose(worker, from))?
                    }
                    Input::Change(at, change) => self.engine.schedule(at, change),
                    Input::Stop => return Ok(()),
                }
                next = inputs.try_recv().ok();
            }
        }
    }

    /// Gives whether there is more to do at once.
    fn work(&mut self, limit: Nanos) -> Result<bool, Fault> {
        let (own, mut heard) = (self.agents.len(), false);
        if !self.sync_server.is_ahead() {
            self.engine.advance(limit)?;
        }
        if let Some(report) = self.engine.report(limit) {
            self.sync_server.receive(own, report)?;
        }
        for (participant, update) in self.sync_server.take_updates() {
            match self.agents.get(participant) {
                Some(agent) => agent.send(to_agent::Message::Orders(Relay {
                    worker: participant as u32,
                    body: pack(&update),
                })),
                None => {
                    self.engine.receive(update)?;
                    heard = true;
                }
            }
        }
        Ok(heard || (self.engine.next_time() < limit && !self.sync_server.is_ahead()))
    }
}
