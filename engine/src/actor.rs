//! One running copy of a net or a `do` list.

use std::collections::BinaryHeap;

use prefetch_index::prefetch_index;
use rustc_hash::FxHashSet;
use throng_contentmodels::{
    Context, Fault, Journal, Memory, Nanos, Random, Seed, Value, Workspace,
};
use throng_datafactories::{Job, Order};
use throng_petrinet::{Instance, NEVER, Net};

use crate::limits::INDEX_BITS;
use crate::messages::{Address, Birth, Identity, Role};

/// The streams that derive from an actor's seed, besides the one that its control flow uses.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// The content of an action that sends.
    Send,
    /// A variable or a token.
    Draw,
    Spawn,
}

impl Identity {
    #[inline]
    pub fn of_entry(entry_seed: Seed, entry: usize, index: u64) -> Self {
        Self {
            seed: entry_seed.with(index),
            root: (entry as u64) << INDEX_BITS | index,
            lineage: 0,
            child_number: 0,
            serial: (entry as u32).wrapping_mul(0x3c6e_f372).wrapping_add(index as u32),
        }
    }

    #[inline]
    pub fn seed_for(&self, purpose: Purpose, ordinal: u64) -> Seed {
        self.seed.with(ordinal << 2 | purpose as u64)
    }

    pub fn child(&self, ordinal: u64) -> Self {
        let seed = self.seed_for(Purpose::Spawn, ordinal);
        let serial = (self.seed.short() as u32).wrapping_add(ordinal as u32);
        // The multiplier scatters later generations, whose numbers may coincide.
        let child_number =
            self.child_number.wrapping_mul(0x9e35).wrapping_add((ordinal + 1) as u16);
        Self { seed, root: self.root, lineage: seed.short() | 1, serial, child_number }
    }

    /// Distinct for a million neighbouring actors and the first 255 actions of each, and for the
    /// first 2^28 actions of any one.
    #[inline]
    fn serial_of(&self, action: u64) -> u32 {
        self.serial.wrapping_add((action as u32).wrapping_mul((1 << 20) + 1))
    }

    /// The actor's action number `ordinal` among those that send.
    #[inline]
    pub fn job(&self, ordinal: u64, time: Nanos, deadline: Nanos, actor: u32) -> Job {
        let (root, lineage) = (self.root, self.lineage);
        Job {
            order: Order { time, root, lineage, ordinal: ordinal << Order::PART_BITS },
            seed: self.seed_for(Purpose::Send, ordinal),
            serial: self.serial_of(ordinal),
            child_number: self.child_number,
            deadline,
            actor,
        }
    }

    #[inline]
    pub fn entry(&self) -> usize {
        (self.root >> INDEX_BITS) as usize
    }
}

#[inline]
pub(crate) fn index_of(root: u64) -> i64 {
    (root & ((1 << INDEX_BITS) - 1)) as i64
}

/// What a firing touches comes first, so that it lies in two cache lines.
#[repr(C, align(128))]
pub(crate) struct Actor {
    pub random: Random,
    /// When the wheel is to wake it, and a count of such requests that tells stale ones apart.
    pub wake: Nanos,
    pub stamp: u16,
    pub depth: u16,
    pub program: u32,
    pub deadline: Nanos,
    /// The latest time at which it has acted, and how much it has done at that time.
    pub instant: Nanos,
    pub steps: u32,
    pub role: Role,
    /// Its initial tokens are in place.
    pub open: bool,
    pub generation: u16,
    pub net: Instance,
    pub agenda: Option<Box<Agenda>>,
    pub index: i64,
    pub variables: Vec<Value>,
    pub identity: Identity,
    pub memory: Memory,
    /// How many streams of each [`Purpose`] it has used.
    pub ordinals: [u64; 3],
    pub parent: Option<Address>,
}

impl Actor {
    /// `agenda` is an empty one that an earlier actor left.
    #[inline]
    pub fn new(birth: Birth, net: Option<&Net>, stamp: u16, agenda: Option<Box<Agenda>>) -> Self {
        Self {
            random: birth.identity.seed.stream(),
            wake: NEVER,
            stamp,
            depth: birth.depth,
            program: birth.program,
            deadline: birth.deadline,
            instant: birth.time,
            steps: 0,
            role: birth.role,
            open: false,
            generation: birth.generation,
            net: net.map(Instance::new).unwrap_or_default(),
            agenda,
            index: index_of(birth.identity.root),
            variables: birth.variables,
            identity: birth.identity,
            memory: Memory::default(),
            ordinals: [0; 3],
            parent: birth.parent,
        }
    }

    /// Asks for the two cache lines that a firing touches.
    #[inline]
    pub fn prefetch(&self) {
        prefetch_index(std::slice::from_ref(&self.wake), 0);
        prefetch_index(std::slice::from_ref(&self.index), 0);
    }

    #[inline]
    pub fn next_ordinal(&mut self, purpose: Purpose) -> u64 {
        self.ordinals[purpose as usize] += 1;
        self.ordinals[purpose as usize] - 1
    }

    /// What a task's trees see.
    #[inline]
    pub fn context<'a>(
        &'a mut self,
        net: Option<&Net>,
        task: &'a mut Task,
        workspace: &'a mut Workspace,
    ) -> Context<'a> {
        Context {
            random: &mut self.random,
            elapsed: task.now,
            index: self.index,
            variables: &self.variables,
            counts: net.map_or(&[], |net| self.net.counts(net)),
            locals: &mut task.locals,
            memory: &mut self.memory,
            workspace,
        }
    }

    /// The net, and what its guards and delays see.
    #[inline]
    pub fn net_and_context<'a>(
        &'a mut self,
        has_variables: bool,
        locals: &'a mut Vec<Value>,
        workspace: &'a mut Workspace,
    ) -> (&'a mut Instance, Context<'a>) {
        let cx = Context {
            random: &mut self.random,
            elapsed: self.instant,
            index: self.index,
            // Even an empty list's length would be a third cache line.
            variables: if has_variables { &self.variables } else { &[] },
            counts: &[],
            locals,
            memory: &mut self.memory,
            workspace,
        };
        (&mut self.net, cx)
    }

    pub fn agenda(&mut self) -> &mut Agenda {
        self.agenda.get_or_insert_default()
    }
}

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
