//! One running copy of a net or a `do` list.

pub(crate) mod alarm;
pub(crate) mod identity;
pub(crate) mod task;

use prefetch_index::prefetch_index;
use throng_contentmodels::{Context, Memory, Nanos, Random, Value, Workspace};
use throng_petrinet::{Instance, NEVER, Net};

use self::identity::{Address, Birth, Identity, Purpose, Role, index_of};
use self::task::{Agenda, Task};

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

impl Task {
    /// The number of the stream that the op in hand draws from: the same at every attempt.
    #[inline]
    pub fn ordinal(&self, actor: &mut Actor, purpose: Purpose) -> u64 {
        self.retry.as_ref().map_or_else(|| actor.next_ordinal(purpose), |retry| retry.ordinal)
    }
}
