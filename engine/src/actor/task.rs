//! An actor's tasks: the runs of ops that it has begun and not yet finished.

use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;
use throng_contentmodels::{Fault, Journal, Nanos, Value};
use throng_petrinet::NEVER;

/// A run of ops that is under way: an actor's `do` list, or one firing.
#[derive(Default)]
pub(crate) struct Task {
    pub op: u32,
    /// Its own time, which is behind its actor's if an answer was slow to come.
    pub now: Nanos,
    pub locals: Vec<Value>,
    /// Tokens made and not yet put: place and value.
    pub staged: Vec<(usize, Value)>,
    /// `staged` is to be put before the task goes on.
    pub releasing: bool,
    pub retry: Option<Box<Retry>>,
}

impl Task {
    pub fn bind(&mut self, slot: usize, value: Value) {
        self.locals.resize(self.locals.len().max(slot + 1), Value::Null);
        self.locals[slot] = value;
    }
}

/// What makes the next attempt at a blocked op the same draw as the first.
#[derive(Default)]
pub(crate) struct Retry {
    pub ordinal: u64,
    pub journal: Journal,
    /// What it waited for cannot be had.
    pub failure: Option<Fault>,
}

/// An actor's tasks that are not running.
#[derive(Default)]
pub(crate) struct Agenda {
    asleep: BinaryHeap<Sleeper>,
    turns: u64,
    /// Its tasks that wait for something other than a time.
    pub tickets: FxHashSet<u64>,
    /// Those of them that wait for one of its own pools, oldest first.
    pub hungry: Vec<u64>,
    /// How many others wait for a store. No actor ends before its replies, so they need no list.
    pub replies: u32,
}

struct Sleeper {
    turn: u64,
    task: Box<Task>,
}

impl Agenda {
    /// Tasks that are due at one instant resume in the order that they stopped in.
    pub fn next_turn(&mut self) -> u64 {
        self.turns += 1;
        self.turns
    }

    /// The task resumes at its `now`.
    pub fn add(&mut self, turn: u64, task: Box<Task>) {
        self.asleep.reserve_exact(usize::from(self.asleep.capacity() == 0));
        self.asleep.push(Sleeper { turn, task });
    }

    #[inline]
    pub fn next_time(&self) -> Nanos {
        self.asleep.peek().map_or(NEVER, |first| first.task.now)
    }

    pub fn pop(&mut self) -> Option<Box<Task>> {
        self.asleep.pop().map(|first| first.task)
    }

    pub fn sleeping(&self) -> impl Iterator<Item = &Task> {
        self.asleep.iter().map(|sleeper| &*sleeper.task)
    }

    pub fn under_way(&self) -> usize {
        self.asleep.len() + self.tickets.len() + self.replies as usize
    }

    /// Whether a task waits for something that only another actor can bring.
    pub fn waits_for_others(&self) -> bool {
        self.tickets.len() > self.hungry.len() || self.replies > 0
    }
}

impl Ord for Sleeper {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (other.task.now, other.turn).cmp(&(self.task.now, self.turn))
    }
}

impl PartialOrd for Sleeper {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Sleeper {
    fn eq(&self, other: &Self) -> bool {
        self.turn == other.turn
    }
}

impl Eq for Sleeper {}
