//! The set of states that have been found, each as a few bytes.
//!
//! A state is a run of variable-length integers. Its variables come first, and then its waiting
//! firings. Each place that has tokens follows, as the distance from the previous such place, the
//! count, and runs of equal tokens. Values are numbered as they are met. Tokens are sorted unless
//! the place is a queue, so equal states have equal bytes.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use throng_contentmodels::{Seed, Value, encode};

use super::State;
use crate::{Instance, Net};

const VACANT: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct StateSet {
    encoded: Vec<u8>,
    /// Where each state ends in `encoded`.
    ends: Vec<usize>,
    parents: Vec<u32>,
    /// State numbers by hash, probed linearly, and at most half full.
    table: Vec<u32>,
    values: Vec<Value>,
    numbers: FxHashMap<u64, SmallVec<[u64; 1]>>,
    value_bytes: usize,
    scratch: Vec<u8>,
}

impl StateSet {
    pub fn len(&self) -> u32 {
        self.ends.len() as u32
    }

    pub fn bytes(&self) -> usize {
        self.encoded.len() + 12 * self.ends.len() + 4 * self.table.len() + self.value_bytes
    }

    pub fn parent(&self, state: u32) -> u32 {
        self.parents[state as usize]
    }

    /// Adds a state, and returns whether it is new. Returns `None` if it is new but the set already
    /// has `limit` states.
    pub fn add(&mut self, net: &Net, state: &State, parent: u32, limit: u32) -> Option<bool> {
        if self.table.len() <= 2 * self.ends.len() {
            self.table = vec![VACANT; (2 * self.table.len()).max(64)];
            for known in 0..self.len() {
                let slot = self.slot(self.encoding(known));
                self.table[slot] = known;
            }
        }
        self.encode(net, state);
        let slot = self.slot(&self.scratch);
        if self.table[slot] != VACANT {
            return Some(false);
        }
        self.table[slot] = Some(self.len()).filter(|len| *len < limit)?;
        self.encoded.extend_from_slice(&self.scratch);
        self.ends.push(self.encoded.len());
        self.parents.push(parent);
        Some(true)
    }

    pub fn is(&mut self, net: &Net, number: u32, state: &State) -> bool {
        self.encode(net, state);
        self.scratch == self.encoding(number)
    }

    pub fn state(&self, net: &Net, number: u32) -> State {
        let bytes = &mut self.encoding(number);
        let value = |number: u64| &self.values[number as usize];
        let variables = (0..read(bytes)).map(|_| value(read(bytes)).clone()).collect();
        let under_way =
            (0..read(bytes)).map(|_| (read(bytes) as usize, value(read(bytes)).clone()));
        let under_way = under_way.collect();
        let mut marking = Instance::new(net);
        let mut place = 0;
        while !bytes.is_empty() {
            place += read(bytes) as usize;
            let count = read(bytes) as i64;
            if !net.places[place].coloured {
                marking.put(net, place, count, &Value::Null);
            }
            while marking.counts(net)[place] < count {
                marking.put(net, place, read(bytes) as i64, value(read(bytes)));
            }
        }
        State { marking, variables, under_way }
    }

    fn encoding(&self, state: u32) -> &[u8] {
        let start = state.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.encoded[start..self.ends[state as usize]]
    }

    /// Where these bytes are in the table, or would be.
    fn slot(&self, bytes: &[u8]) -> usize {
        let mask = self.table.len() - 1;
        let mut slot = FxBuildHasher.hash_one(bytes) as usize & mask;
        while self.table[slot] != VACANT && self.encoding(self.table[slot]) != bytes {
            slot = (slot + 1) & mask;
        }
        slot
    }

    fn encode(&mut self, net: &Net, state: &State) {
        let mut bytes = std::mem::take(&mut self.scratch);
        bytes.clear();
        write(&mut bytes, state.variables.len() as u64);
        state.variables.iter().for_each(|value| write(&mut bytes, self.number(value)));
        let under_way = state.under_way.iter();
        let mut under_way: Vec<_> = under_way.map(|(t, rest)| (*t, self.number(rest))).collect();
        under_way.sort_unstable();
        write(&mut bytes, under_way.len() as u64);
        for (transition, rest) in under_way {
            write(&mut bytes, transition as u64);
            write(&mut bytes, rest);
        }
        let mut previous = 0;
        for (place, count) in state.marking.counts(net).iter().enumerate().filter(|p| *p.1 > 0) {
            write(&mut bytes, (place - std::mem::replace(&mut previous, place)) as u64);
            write(&mut bytes, *count as u64);
            let mut tokens: Vec<_> = state.marking.tokens(place).map(|t| self.number(t)).collect();
            if !net.places[place].fifo {
                tokens.sort_unstable();
            }
            for run in tokens.chunk_by(|a, b| a == b) {
                write(&mut bytes, run.len() as u64);
                write(&mut bytes, run[0]);
            }
        }
        self.scratch = bytes;
    }

    fn number(&mut self, value: &Value) -> u64 {
        let alike = self.numbers.entry(value.digest(Seed::default()).short()).or_default();
        if let Some(known) = alike.iter().find(|known| self.values[**known as usize] == *value) {
            return *known;
        }
        // This is an estimate: in memory, a value takes several times the size of its JSON.
        let mut json = Vec::new();
        encode::json(value, &mut json);
        self.value_bytes += 96 + 8 * json.len();
        alike.push(self.values.len() as u64);
        self.values.push(value.clone());
        self.values.len() as u64 - 1
    }
}

fn write(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn read(bytes: &mut &[u8]) -> u64 {
    let length = bytes.iter().take_while(|byte| **byte >= 0x80).count() + 1;
    let own = bytes.split_off(..length).unwrap_or_default();
    own.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f))
}
