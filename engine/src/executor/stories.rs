//! Finds the labels whose stories the end of the run cuts short.
//!
//! A label's story is what its actor, and the children that it then spawns, go on to send. It is
//! over at the actor's next label, when a loop goes back to before the label, or when a net's token
//! returns to a place that the labelling transition takes from.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use throng_contentmodels::Nanos;
use throng_datafactories::ChannelRole;

use crate::actor::Actor;
use crate::actor::identity::{ActorSpec, Identity};
use crate::{Kind, Plan, Program};

/// A label whose story still had something to send when the run ended.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CutShort {
    /// Scenario time from the beginning.
    pub time: Nanos,
    /// Its line in the labels' channel, with its envelope if that channel is observed.
    pub item: Vec<u8>,
    /// Whether the story is in a `while` or a net, so that it might never have ended.
    pub is_open_ended: bool,
}

#[derive(Default)]
pub(crate) struct Stories {
    /// The stories in progress, by the root and lineage of their actor.
    open: FxHashMap<(u64, u64), Story>,
    /// The graphs that have been worked out, by the op that they begin at.
    graphs: FxHashMap<u32, StoryGraph>,
}

#[derive(Clone)]
struct Story {
    /// The op that follows the label, or the first of a child.
    first_op: u32,
    time: Nanos,
    /// The labels that were written at that time.
    items: Vec<Vec<u8>>,
}

/// The ways that a story can go.
struct StoryGraph {
    /// The steps from which it can still get to send something.
    unfinished: FxHashSet<Step>,
    is_open_ended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Op(u32),
    Place(usize),
}

fn name(identity: &Identity) -> (u64, u64) {
    (identity.root, identity.lineage)
}

impl Stories {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Notes that an actor has written the label `item`, and goes on with `next_op`.
    pub fn begin(&mut self, identity: &Identity, next_op: u32, time: Nanos, item: &[u8]) {
        let fresh = || Story { first_op: next_op, time, items: Vec::new() };
        let story = self.open.entry(name(identity)).or_insert_with(fresh);
        if story.time != time {
            story.items.clear();
        }
        (story.first_op, story.time) = (next_op, time);
        story.items.push(item.to_vec());
    }

    /// Makes the children that an actor has just spawned part of its story.
    pub fn inherit(&mut self, parent: &Identity, children: &[ActorSpec]) {
        for child in children {
            let Some(story) = self.open.get(&name(parent)) else { return };
            let story = Story { first_op: child.first_op, ..story.clone() };
            self.open.insert(name(&child.identity), story);
        }
    }

    /// Forgets an actor that ends at `time`, and adds its labels to `cut` if it was not done.
    pub fn end(&mut self, plan: &Plan, actor: &Actor, time: Nanos, cut: &mut Vec<CutShort>) {
        let Some(story) = self.open.remove(&name(&actor.identity)).filter(|_| time >= plan.end())
        else {
            return;
        };
        let program = &plan.programs[actor.program as usize];
        let graph = (self.graphs.entry(story.first_op))
            .or_insert_with(|| StoryGraph::new(plan, program, story.first_op));
        let is_unfinished = |step| graph.unfinished.contains(&step);
        // A task that sleeps just after an op that sends is in the middle of it, as in a call.
        let has_tasks = actor.tasks.as_ref().is_some_and(|tasks| {
            !tasks.tickets.is_empty()
                || tasks.sleeping().any(|task| {
                    let last = task.op.saturating_sub(1);
                    is_unfinished(Step::Op(task.op))
                        || (sends(plan, last) && is_unfinished(Step::Op(last)))
                        || task.staged.iter().any(|(place, _)| is_unfinished(Step::Place(*place)))
                })
        });
        let counts = program.net.as_ref().map_or(&[][..], |net| actor.net.counts(net));
        let has_tokens =
            (0..).zip(counts).any(|(place, count)| *count > 0 && is_unfinished(Step::Place(place)));
        if has_tasks || has_tokens {
            let time = story.time;
            let is_open_ended = graph.is_open_ended;
            cut.extend(story.items.into_iter().map(|item| CutShort { time, item, is_open_ended }));
        }
    }
}

pub(crate) fn is_label(plan: &Plan, op: u32) -> bool {
    matches!(plan.ops[op as usize].kind, Kind::Send(sending)
        if plan.channels[plan.sendings[sending].channel].role == ChannelRole::Labels)
}

/// Whether an op sends something other than a label. A spawned child is assumed to.
fn sends(plan: &Plan, op: u32) -> bool {
    matches!(plan.ops[op as usize].kind, Kind::Send(_) | Kind::Spawn(_)) && !is_label(plan, op)
}

/// The ops that can follow `op` in its own task.
fn next_ops(plan: &Plan, program: &Program, op: u32) -> Vec<u32> {
    match &plan.ops[op as usize].kind {
        Kind::End => Vec::new(),
        Kind::Start => vec![program.first_op],
        Kind::Jump(to) | Kind::Again(to) => vec![*to],
        Kind::Unless { to, .. } | Kind::Next { done: to, .. } => vec![op + 1, *to],
        Kind::Branch(choices) => choices.iter().map(|choice| choice.to).chain([op + 1]).collect(),
        _ => vec![op + 1],
    }
}

/// Returns every step that can be reached from `first`, each with the steps that lead to it.
fn walk<T: Copy + Eq + std::hash::Hash>(
    first: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> Vec<T>,
) -> FxHashMap<T, Vec<T>> {
    let mut waiting = Vec::from_iter(first);
    let mut reached = FxHashMap::from_iter(waiting.iter().map(|step| (*step, Vec::new())));
    while let Some(step) = waiting.pop() {
        for next in next(step) {
            if !reached.contains_key(&next) {
                waiting.push(next);
            }
            reached.entry(next).or_default().push(step);
        }
    }
    reached
}

impl StoryGraph {
    fn new(plan: &Plan, program: &Program, first_op: u32) -> Self {
        let transitions = program.net.iter().flat_map(|net| &net.transitions).zip(&program.bodies);
        let (mut takers, mut starting_places) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for (transition, body) in transitions {
            let places = transition.arcs.iter().map(|arc| arc.place);
            if walk([*body], |op| next_ops(plan, program, op)).contains_key(&first_op) {
                starting_places.extend(places.clone());
            }
            places.for_each(|place| takers.entry(place).or_default().push(Step::Op(*body)));
        }
        let next = |step| match step {
            Step::Place(place) if starting_places.contains(&place) => Vec::new(),
            Step::Place(place) => takers.get(&place).cloned().unwrap_or_default(),
            Step::Op(op) if is_label(plan, op) => Vec::new(),
            Step::Op(op) => {
                let places = match &plan.ops[op as usize].kind {
                    Kind::Put(tokens) => tokens.iter().map(|(place, _)| *place).collect(),
                    Kind::MakeToken { place, .. } => vec![*place],
                    _ => Vec::new(),
                };
                let stays = |next: &u32| !(*next < first_op && first_op <= op);
                let ops = next_ops(plan, program, op).into_iter().filter(stays).map(Step::Op);
                ops.chain(places.into_iter().map(Step::Place)).collect()
            }
        };
        let reached = walk([Step::Op(first_op)], next);
        let is_sending = |step: &Step| matches!(step, Step::Op(op) if sends(plan, *op));
        let sending = reached.keys().copied().filter(is_sending);
        let unfinished =
            FxHashSet::from_iter(walk(sending, |step| reached[&step].clone()).into_keys());
        let is_open_ended = unfinished.iter().any(|step| match step {
            Step::Place(_) => true,
            Step::Op(op) => matches!(plan.ops[*op as usize].kind, Kind::Again(_)),
        });
        Self { unfinished, is_open_ended }
    }
}
