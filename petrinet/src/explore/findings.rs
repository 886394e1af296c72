//! What an exploration has shown, in terms of the net as it was written.

use throng_contentmodels::{Fault, Text, Value};

use crate::binding::Binding;
use crate::{Instance, Net};

/// Maps the explored net back to the net as written. They differ if a coloured net was unfolded.
#[derive(Default)]
pub struct Folding {
    pub places: Vec<Text>,
    pub transitions: Vec<Text>,
    /// For each explored place, the written one, and the colour that its tokens stand for.
    pub colours: Vec<(usize, Option<Value>)>,
    /// For each explored transition, the written one, and the values of its variables.
    pub modes: Vec<(usize, Vec<(Text, Value)>)>,
    /// For each written transition, the names of its bound tokens, by slot.
    pub slots: Vec<Vec<Text>>,
}

pub struct Findings {
    pub states: u32,
    /// The limit that stopped the search, if one did. The other fields then cover only the states
    /// that were visited.
    pub limit: Option<String>,
    /// States in which nothing can fire.
    pub deadlocks: u32,
    /// A deadlock that the fewest firings lead to.
    pub nearest: Option<Deadlock>,
    /// For each written place, the most tokens that it held.
    pub bounds: Vec<i128>,
    /// For each written transition, whether it fired.
    pub fired: Vec<bool>,
    /// The guards and actions that failed. Each was skipped, as it would be in a run.
    pub failures: Vec<Fault>,
}

pub struct Deadlock {
    pub trace: Vec<Step>,
    pub marking: Vec<Holding>,
    pub variables: Vec<Value>,
}

pub struct Step {
    pub transition: Text,
    /// Each token with its name, or its place's name if it has none.
    pub tokens: Vec<(Text, Value)>,
    /// Whether this step resumes an earlier firing that had to wait.
    pub resumes: bool,
}

/// A place that has tokens.
pub struct Holding {
    pub place: Text,
    /// Runs of equal tokens, in a queue's order. A plain token has no value.
    pub tokens: Vec<(Option<Value>, i64)>,
}

impl Findings {
    pub(super) fn new(folding: &Folding) -> Self {
        Self {
            states: 0,
            limit: None,
            deadlocks: 0,
            nearest: None,
            bounds: vec![0; folding.places.len()],
            fired: vec![false; folding.transitions.len()],
            failures: Vec::new(),
        }
    }

    pub(super) fn observe(&mut self, folding: &Folding, counts: &[i64]) {
        let mut totals = vec![0; self.bounds.len()];
        for ((place, _), count) in folding.colours.iter().zip(counts) {
            totals[*place] += i128::from(*count);
        }
        self.bounds.iter_mut().zip(totals).for_each(|(most, total)| *most = total.max(*most));
    }
}

impl Folding {
    /// Makes the identity mapping, for a net that is explored as it was written.
    pub fn none(net: &Net, slots: Vec<Vec<Text>>) -> Self {
        Self {
            places: net.places.iter().map(|place| place.name.clone()).collect(),
            transitions: net.transitions.iter().map(|t| t.name.clone()).collect(),
            colours: (0..net.places.len()).map(|place| (place, None)).collect(),
            modes: (0..net.transitions.len()).map(|number| (number, Vec::new())).collect(),
            slots,
        }
    }

    /// Describes one step of a trace. A firing that resumes has no `binding`.
    pub(super) fn step(
        &self,
        net: &Net,
        from: &Instance,
        fired: usize,
        binding: Option<&Binding>,
    ) -> Step {
        let (written, mut tokens) = self.modes[fired].clone();
        for (arc, position) in net.rules[fired].binds.iter().zip(binding.into_iter().flatten()) {
            let name = arc.slot.and_then(|slot| self.slots.get(written)?.get(slot));
            let token = from.token_at(arc.place, *position).cloned().unwrap_or_default();
            tokens.push((name.unwrap_or(&net.places[arc.place].name).clone(), token));
        }
        Step { transition: self.transitions[written].clone(), tokens, resumes: binding.is_none() }
    }

    pub(super) fn holdings(&self, net: &Net, marking: &Instance) -> Vec<Holding> {
        let empty = |place: &Text| Holding { place: place.clone(), tokens: Vec::new() };
        let mut holdings: Vec<_> = self.places.iter().map(empty).collect();
        for (place, count) in marking.counts(net).iter().enumerate().filter(|p| *p.1 > 0) {
            let (written, colour) = &self.colours[place];
            let runs = &mut holdings[*written].tokens;
            let tokens = marking.tokens(place);
            let tokens: Vec<_> = tokens.collect();
            let equal = tokens.chunk_by(|a, b| a == b);
            runs.extend(equal.map(|run| (Some(run[0].clone()), run.len() as i64)));
            runs.extend(tokens.is_empty().then(|| (colour.clone(), *count)));
        }
        holdings.retain(|holding| !holding.tokens.is_empty());
        holdings
    }
}
