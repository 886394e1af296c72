//! Which work must stay on one worker, so that `ordered` outputs keep the order of each key.
//!
//! A worker hands over its items in order, and the client of such an output keeps that order. So a
//! key is in order if a single worker sends it. That holds by itself where the key contains the
//! `index` of one load entry's actors. Otherwise all that may send to the output runs on one worker.
//! No record then crosses between workers, and no byte of the run changes.

use std::collections::BTreeSet;

use super::{Kind, Load, Op, Plan, SenderGroup, Senders};

/// What is placed on a worker as a whole: an actor of a load entry or a central actor's child, with
/// all its descendants; or one action of a central actor.
struct Placed {
    /// It is `None` for an action.
    program: Option<usize>,
    selector: Option<usize>,
    has_own_index: bool,
    /// The `ordered` outputs that it may send to.
    channels: BTreeSet<usize>,
}

impl Senders {
    pub fn of(plan: &Plan) -> Self {
        let mut senders = Self::default();
        if !plan.channels.iter().any(|channel| channel.keeps_key_order) {
            return senders;
        }
        let mut all = placed_work(plan);
        for channel in 0..plan.channels.len() {
            if has_keys_of_one_actor(plan, &all, channel) {
                for placed in &mut all {
                    placed.channels.remove(&channel);
                }
            }
        }
        all.retain(|placed| !placed.channels.is_empty());
        while let Some(&channel) = all.first().and_then(|first| first.channels.first()) {
            let number = senders.groups.len();
            let mut group = SenderGroup { channel, selectors: BTreeSet::new() };
            let mut reached = vec![channel];
            while let Some(channel) = reached.pop() {
                senders.of_channel.insert(channel, number);
                for placed in all.extract_if(.., |placed| placed.channels.contains(&channel)) {
                    senders.of_program.extend(placed.program.map(|program| (program, number)));
                    group.selectors.extend(placed.selector);
                    reached.extend(placed.channels);
                }
            }
            senders.groups.push(group);
        }
        senders
    }
}

/// Whether no two actors can send the same key to the channel.
fn has_keys_of_one_actor(plan: &Plan, all: &[Placed], channel: usize) -> bool {
    let mut senders = all.iter().filter(|placed| placed.channels.contains(&channel));
    if !senders.next().is_some_and(|first| first.has_own_index) || senders.next().is_some() {
        return false;
    }
    let sendings = plan.sendings.iter().filter(|sending| sending.channel == channel);
    let mut patterns = sendings.map(|sending| sending.command.key()?.index_pattern());
    let first = patterns.next().flatten();
    first.is_some() && patterns.all(|pattern| pattern == first)
}

fn placed_work(plan: &Plan) -> Vec<Placed> {
    // The ops of a program reach from its first to the first of the next.
    let firsts = BTreeSet::from_iter(plan.programs.iter().map(|program| program.first_op));
    let ops_of = |program: usize| {
        let first = plan.programs[program].first_op;
        let end = firsts.range(first + 1..).next().map_or(plan.ops.len(), |next| *next as usize);
        &plan.ops[first as usize..end]
    };
    let ordered_channel = |op: &Op| {
        let Kind::Send(sending) = op.kind else { return None };
        Some(plan.sendings[sending].channel).filter(|at| plan.channels[*at].keeps_key_order)
    };
    let actor = |program: usize, selector, has_own_index| {
        let mut channels = BTreeSet::new();
        let mut seen = BTreeSet::from([program]);
        let mut unvisited = vec![program];
        while let Some(next) = unvisited.pop() {
            for op in ops_of(next) {
                match &op.kind {
                    Kind::Spawn(spawn) if seen.insert(spawn.program) => {
                        unvisited.push(spawn.program)
                    }
                    _ => channels.extend(ordered_channel(op)),
                }
            }
        }
        Placed { program: Some(program), selector, has_own_index, channels }
    };
    let mut all = Vec::new();
    for entry in &plan.entries {
        if !matches!(entry.load, Load::Central) {
            all.push(actor(entry.program, entry.selector, true));
            continue;
        }
        all.extend(ops_of(entry.program).iter().filter_map(|op| match &op.kind {
            Kind::Spawn(spawn) => Some(actor(spawn.program, spawn.selector, false)),
            _ => ordered_channel(op).map(|channel| Placed {
                program: None,
                selector: None,
                has_own_index: false,
                channels: [channel].into(),
            }),
        }));
    }
    all
}
