//! Lists every firing that an instance allows, for exploration. A run draws just one of them.

use rustc_hash::FxHashSet;
use throng_contentmodels::{Context, Fault, Seed, Value};

use super::Instance;
use crate::binding::{Binding, Search, SearchCache};
use crate::{NEVER, Net, Timing};

impl Instance {
    /// The transitions that may fire next if time is ignored: the immediate ones of the highest
    /// priority that have some weight, or else the timed ones. The instance must be settled.
    pub(crate) fn candidates(
        &self,
        net: &Net,
        cx: &mut Context,
        faults: &mut Vec<Fault>,
    ) -> Vec<usize> {
        let (counts, deadlines) = self.cells.split_at(net.places.len());
        let mut has_weight = |number: usize| match &net.transitions[number].timing {
            Timing::Immediate { weight, .. } => (weight.weight(&mut cx.counting(counts)))
                .map_err(|fault| faults.push(fault))
                .is_ok_and(|weight| weight > 0.0),
            _ => false,
        };
        let enabled = |number: &usize| deadlines[*number] != NEVER;
        for level in net.immediate.chunk_by(|a, b| a.1 == b.1) {
            let numbers = level.iter().map(|(number, _)| *number);
            let ready: Vec<_> = numbers.filter(enabled).filter(|n| has_weight(*n)).collect();
            if !ready.is_empty() {
                return ready;
            }
        }
        net.timed.iter().copied().filter(enabled).collect()
    }

    /// The bindings that an enabled transition may fire with, one for each choice of values.
    /// Gives `None` if more than `limit` pass.
    pub(crate) fn bindings(
        &self,
        net: &Net,
        number: usize,
        limit: usize,
        cx: &mut Context,
        faults: &mut Vec<Fault>,
    ) -> Option<Vec<Binding>> {
        let rule = &net.rules[number];
        let Some(detail) = self.detail.as_deref().filter(|_| !rule.binds.is_empty()) else {
            return Some(vec![Binding::new()]);
        };
        let mut search = Search {
            rule,
            guard: net.transitions[number].guard.as_ref(),
            bags: &detail.bags,
            cache: &mut SearchCache::default(),
            cx: &mut cx.counting(self.counts(net)),
            faults,
            chosen: Search::unbound(rule),
        };
        let mut bindings = search.list(limit)?;
        let mut seen = FxHashSet::default();
        bindings.retain(|binding| {
            seen.insert(rule.binds.iter().zip(binding).fold(Seed::default(), |seed, (arc, at)| {
                match detail.bags[arc.place].get(*at) {
                    Some(token) if !net.places[arc.place].fifo => token.digest(seed),
                    // In a queue it matters which of two equal tokens leaves.
                    _ => seed.with(*at as u64),
                }
            }))
        });
        Some(bindings)
    }

    /// Takes the tokens of one of [`Instance::bindings`], and gives the firing's locals.
    pub(crate) fn fire_with(&mut self, net: &Net, number: usize, binding: &[usize]) -> Vec<Value> {
        let mut bound = Vec::new();
        self.take(net, number, binding, &mut bound);
        bound
    }

    /// The token at a position that a binding names.
    pub(crate) fn token_at(&self, place: usize, position: usize) -> Option<&Value> {
        self.detail.as_ref()?.bags[place].get(position)
    }
}
