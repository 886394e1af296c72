//! The thread that judges what stores gave against what all agents wrote to them.

mod store_check;

use std::path::Path;
use std::time::{Duration, Instant};

use bytes::Bytes;
use crossbeam_channel::{Receiver, RecvTimeoutError};
use throng_analysis::History;
use throng_contentmodels::Nanos;
use throng_contentmodels::units::MILLISECOND;
use throng_proto::{LoadEnded, clock, to_agent, unpack};
use throng_scenario::Scenario;

use self::store_check::{AgentClock, StoreCheck};
use crate::checks::error::CheckError;
use crate::cluster::member::Member;
use crate::cluster::roster::Agent;
use crate::results::state::SharedRunState;

/// Messages for each worker that may wait to be read.
const BACKLOG: usize = 1000;

pub(crate) enum VerifyingInput {
    History(Bytes),
    /// The member with this index was lost.
    Lost(usize),
    End,
}

pub(crate) struct Verifying {
    checks: Vec<StoreCheck>,
    /// By member: each agent, and the offset of its clock by which it was told when to begin.
    agents: Vec<(Agent, Nanos)>,
    /// The index of each worker's member.
    member_indexes: Vec<usize>,
}

/// Where the final read-back stands. It waits for every worker's load to end, or a worker that ended
/// early would miss whatever happened to its keys afterwards.
#[derive(Clone, Copy, PartialEq)]
enum FinalReadBack {
    AwaitsLoad,
    BeginsAt(Instant),
    HasBegun,
}

impl Verifying {
    /// Returns `None` if the scenario verifies no store.
    pub fn new(
        scenario: &Scenario,
        members: &[Member],
        out: &Path,
    ) -> std::io::Result<Option<Self>> {
        let member_of_worker = |(member_index, member): (usize, &Member)| {
            member.workers.clone().map(move |_| member_index)
        };
        let member_indexes = Vec::from_iter(members.iter().enumerate().flat_map(member_of_worker));
        let mut checks = Vec::new();
        for channel in 0..scenario.destinations.len() {
            checks.extend(StoreCheck::new(scenario, channel, &member_indexes, out)?);
        }
        let agents = members.iter().map(|member| (member.agent.clone(), member.offset)).collect();
        Ok((!checks.is_empty()).then_some(Self { checks, agents, member_indexes }))
    }

    /// `start` is the wall time of the run's beginning. An error ends the run.
    pub fn run(
        mut self,
        inputs: &Receiver<VerifyingInput>,
        start: Nanos,
        state: &SharedRunState,
    ) -> Result<(), CheckError> {
        let begins = clock() + (start - crate::wall_clock());
        let mut read_back = FinalReadBack::AwaitsLoad;
        loop {
            let next = match read_back {
                FinalReadBack::BeginsAt(time) => inputs.recv_deadline(time),
                _ => inputs.recv().map_err(RecvTimeoutError::from),
            };
            match next {
                Ok(VerifyingInput::History(bytes)) => self.add(unpack(&bytes)?, begins),
                Ok(VerifyingInput::Lost(member_index)) => {
                    let name = &self.agents[member_index].0.hello.name;
                    self.checks.iter_mut().for_each(|check| check.lose_agent(member_index, name));
                }
                Ok(VerifyingInput::End) | Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    read_back = FinalReadBack::HasBegun;
                    for (agent, _) in &self.agents {
                        agent.send(to_agent::Message::LoadEnded(LoadEnded {}));
                    }
                }
            }
            for check in &mut self.checks {
                if inputs.len() > BACKLOG * self.member_indexes.len() {
                    check.stop("the verifier fell too far behind (lower the rate)");
                }
                check.judge(start, state)?;
            }
            if read_back == FinalReadBack::AwaitsLoad
                && self.checks.iter().all(StoreCheck::has_load_ended)
            {
                read_back = FinalReadBack::BeginsAt(Instant::now() + self.settling_time(begins));
            }
        }
        self.checks.into_iter().try_for_each(|check| check.finish(start, state))
    }

    /// `begins` is the coordinator's clock at the run's beginning.
    fn agent_clock(&self, member_index: usize, begins: Nanos) -> AgentClock {
        let (agent, first_offset) = &self.agents[member_index];
        // One agent's times are only compared with each other.
        let measured = agent.clock_offset().filter(|_| self.agents.len() > 1);
        AgentClock { measured, first_offset: *first_offset, begins }
    }

    /// How long after the last write a read must begin for it to be surely the later of the two.
    fn settling_time(&self, begins: Nanos) -> Duration {
        let error = |member_index| self.agent_clock(member_index, begins).error(clock() - begins);
        let error = (0..self.agents.len()).map(error).max().unwrap_or(0);
        let lag = self.checks.iter().map(StoreCheck::lag).max().unwrap_or(0);
        // Either time may be wrong by the error, and is then widened by it.
        Duration::from_nanos(lag.saturating_add(4 * error + MILLISECOND) as u64)
    }

    fn add(&mut self, history: History, begins: Nanos) {
        let Some(&member_index) = self.member_indexes.get(history.worker) else { return };
        let clock = self.agent_clock(member_index, begins);
        if let Some(check) = self.checks.iter_mut().find(|check| check.channel == history.channel) {
            check.add(history, clock);
        }
    }
}
