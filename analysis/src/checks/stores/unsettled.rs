//! The order of one agent's commands, which its own clock gives exactly.
//!
//! With several agents, every command is taken to last longer by the error of its agent's clock. A
//! read that comes straight after a write then seems to overlap it, and could give the old value
//! unnoticed. Such a write is *unsettled*: it has ended for its own agent, and not yet for the others.

use rustc_hash::FxHashMap;
use throng_contentmodels::Nanos;

use super::register::Acknowledgement;
use crate::checks::stores::history::LocalTimes;

struct UnsettledWrite {
    local: LocalTimes,
    /// When it has ended for every agent.
    ended: Nanos,
    acknowledgement: Acknowledgement,
}

/// By the hash of their key.
#[derive(Default)]
pub(super) struct UnsettledWrites(FxHashMap<u64, Vec<UnsettledWrite>>);

impl UnsettledWrites {
    pub fn add(&mut self, key: u64, local: LocalTimes, ended: Nanos, write: &Acknowledgement) {
        let write = UnsettledWrite { local, ended, acknowledgement: write.clone() };
        self.0.entry(key).or_default().push(write);
    }

    pub fn settle(&mut self, key: u64, now: Nanos) {
        let Some(writes) = self.0.get_mut(&key) else { return };
        writes.retain(|write| write.ended > now);
        if writes.is_empty() {
            self.0.remove(&key);
        }
    }

    /// Those that the agent of a command saw end before that command began.
    fn before(
        &self,
        key: u64,
        command: Option<LocalTimes>,
    ) -> impl Iterator<Item = &UnsettledWrite> {
        let writes = command.and_then(|_| self.0.get(&key)).into_iter().flatten();
        writes.filter(move |write| write.local.precedes(command))
    }

    /// When each write before this command ends for every agent, in order. Registers know a write
    /// by that time.
    pub fn ends_before(&self, key: u64, command: Option<LocalTimes>) -> Vec<Nanos> {
        let mut ends = Vec::from_iter(self.before(key, command).map(|write| write.ended));
        ends.sort_unstable();
        ends
    }

    /// The last write to a field that came before this command, and how many did.
    pub fn last_before(
        &self,
        key: u64,
        field: usize,
        command: Option<LocalTimes>,
    ) -> Option<(&Acknowledgement, u32)> {
        let writes =
            || self.before(key, command).filter(|write| write.acknowledgement.wrote(field));
        let last = writes().max_by_key(|write| write.local.began)?;
        Some((&last.acknowledgement, writes().count() as u32))
    }
}
