//! Firings that take time, during which other transitions may fire.
//!
//! A first search takes each firing as one step, which needs far fewer states. Where that may hide
//! something, a second one lets firings overlap.

use throng_contentmodels::Reads;
use throng_petrinet::{Findings, Net, Timing};

use super::slice::{Slice, block_end, effects, run};
use crate::{Kind, Plan};

/// Whether a firing may have to wait at this op.
pub(super) fn takes_time(plan: &Plan, at: usize) -> bool {
    let op = &plan.ops[at];
    op.reads.any(Reads::WAITS)
        || match &op.kind {
            Kind::Wait(_) | Kind::Release { hold: Some(_) } => true,
            Kind::Spawn(spawn) => spawn.awaits,
            Kind::Send(sending) => {
                let action = plan.factories[plan.sendings[*sending].factory].action;
                !matches!(action, "emit" | "label" | "chat")
            }
            _ => false,
        }
}

/// For each op, whether a firing waits there and may still change the state afterwards.
pub(super) fn waits(plan: &Plan, bodies: &[u32], slice: &Slice) -> Vec<bool> {
    let mut waits = vec![false; plan.ops.len()];
    for body in bodies.iter().map(|first| run(&plan.ops, *first)) {
        let has_tokens = body.clone().any(|at| matches!(plan.ops[at].kind, Kind::MakeToken { .. }));
        let mut changes_state = false;
        for at in body.rev() {
            changes_state |= slice.needed[at]
                || match plan.ops[at].kind {
                    Kind::Release { .. } => has_tokens,
                    Kind::Again(top) | Kind::Jump(top) => {
                        (top as usize..at).any(|earlier| slice.needed[earlier])
                    }
                    _ => false,
                };
            // A block that does not matter is skipped whole, so its waits count at its first op.
            let end = if slice.needed[at] { at + 1 } else { block_end(&plan.ops, at) };
            waits[at] = changes_state && (at..end).any(|op| takes_time(plan, op));
        }
    }
    waits
}

/// Whether the net can tell that tokens are away. If more tokens never disable a transition or
/// change what it does, every firing may as well end at once, and the first search has found all.
pub(super) fn can_matter(plan: &Plan, net: &Net, slice: &Slice) -> bool {
    let depends_on_order = plan.ops.iter().zip(&slice.needed).any(|(op, needed)| {
        *needed
            && (matches!(op.kind, Kind::Set { .. }) || effects(&op.kind).reads.any(Reads::COUNTS))
    });
    depends_on_order
        || net.places.iter().any(|place| place.fifo && place.coloured)
        || net.transitions.iter().any(|transition| {
            !transition.unless.is_empty()
                || matches!(transition.timing, Timing::Immediate { .. })
                || transition.guard.as_ref().is_some_and(|guard| guard.reads(Reads::COUNTS))
        })
}

/// The second search reaches all that the first does, so equal numbers mean equal findings.
pub(super) fn agree(atomic: &Findings, overlapping: &Findings) -> bool {
    atomic.fired == overlapping.fired
        && atomic.bounds == overlapping.bounds
        && atomic.deadlocks == overlapping.deadlocks
}

/// Gives both searches the failures that either has met.
pub(super) fn share_failures(atomic: &mut Findings, overlapping: &mut Findings) {
    for failure in std::mem::take(&mut overlapping.failures) {
        if atomic.failures.iter().all(|known| known.span() != failure.span()) {
            atomic.failures.push(failure);
        }
    }
    overlapping.failures = atomic.failures.clone();
}

/// Adds what a second search saw before a limit stopped it. The findings are then incomplete.
pub(super) fn add_partial(findings: &mut Findings, partial: Findings) {
    findings.limit = partial.limit;
    findings.states = findings.states.max(partial.states);
    findings.deadlocks = findings.deadlocks.max(partial.deadlocks);
    findings.nearest = findings.nearest.take().or(partial.nearest);
    findings.fired.iter_mut().zip(partial.fired).for_each(|(fired, too)| *fired |= too);
    findings.bounds.iter_mut().zip(partial.bounds).for_each(|(most, seen)| *most = seen.max(*most));
}
