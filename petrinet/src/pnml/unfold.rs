//! A PNML net as a plain [`Net`]: a place for each colour in use, and a transition for each choice
//! of variables that passes its condition.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use throng_contentmodels::{Problem, Span, Tree, Value};

use super::sorts::Sort;
use super::terms::{Colour, Multiset};
use super::{Pnml, PnmlTransition};
use crate::explore::{Findings, Folding, State, Surroundings, explore};
use crate::{Arc, Instance, LinkKind, Net, Place, Timing, Transition};

/// The most places and transitions in the unfolded net. Each costs time in every firing.
const NODES: usize = 200_000;
/// The most terms evaluated and tokens listed, which bounds the time and the number of arcs.
const WORK: i64 = 50_000_000;
/// The most tokens of one colour in a marking or on an arc, few enough that no sum overflows.
const COUNT: i64 = 1 << 36;

/// How many there are of each colour, or in each place.
type Counts<K> = BTreeMap<K, i64>;

struct Unfolder<'a> {
    pnml: &'a Pnml,
    folding: Folding,
    numbers: FxHashMap<(usize, i64), usize>,
    transitions: Vec<Transition>,
    outputs: Vec<Counts<usize>>,
    work: i64,
    /// What is being unfolded, and the colours of its variables.
    span: Span,
    mode: Vec<i64>,
}

impl Pnml {
    pub fn explore(&self, max_states: u32) -> Result<(Folding, Findings), Problem> {
        let folding = Folding {
            places: self.places.iter().map(|place| place.name.clone()).collect(),
            transitions: self.transitions.iter().map(|t| t.name.clone()).collect(),
            ..Folding::default()
        };
        let mut unfolder = Unfolder {
            pnml: self,
            folding,
            numbers: FxHashMap::default(),
            transitions: Vec::new(),
            outputs: Vec::new(),
            work: 0,
            span: Span::default(),
            mode: Vec::new(),
        };
        let mut initial = Counts::new();
        for (number, place) in self.places.iter().enumerate() {
            unfolder.span = place.span;
            unfolder.add_tokens(number, &place.initial, &mut initial)?;
        }
        (0..self.transitions.len()).try_for_each(|number| unfolder.transition(number))?;

        let Unfolder { folding, transitions, outputs, .. } = unfolder;
        let names = folding.colours.iter().map(|(place, _)| folding.places[*place].clone());
        let places = names.map(|name| Place { name, fifo: false, coloured: false }).collect();
        let net = Net::new(self.name.clone(), places, transitions);
        let put = |mut state: State, tokens: &Counts<usize>| {
            tokens.iter().for_each(|(at, n)| state.marking.put(&net, *at, *n, &Value::Null));
            state
        };
        let first = put(State::new(Instance::new(&net), Vec::new()), &initial);
        let finish =
            |fired: usize, state, _, _: &mut Surroundings| Ok(vec![put(state, &outputs[fired])]);
        let findings =
            explore(&net, &folding, &first, &finish, Surroundings::new(0, 0), max_states)?;
        Ok((folding, findings))
    }
}

impl Unfolder<'_> {
    fn transition(&mut self, number: usize) -> Result<(), Problem> {
        let written = &self.pnml.transitions[number];
        let sizes: Vec<_> = written.variables.iter().map(|v| v.sort.size()).collect();
        (self.span, self.mode) = (written.span, vec![0; sizes.len()]);
        self.spend(sizes.iter().fold(1, |modes, size| size.saturating_mul(modes)))?;
        loop {
            if written.condition.as_ref().map_or(Ok(1), |test| self.colour(test))? == 1 {
                self.add_mode(number, written)?;
            }
            let Some(last) = (0..sizes.len()).rfind(|v| self.mode[*v] + 1 < sizes[*v]) else {
                return Ok(());
            };
            self.mode[last] += 1;
            self.mode[last + 1..].fill(0);
        }
    }

    fn add_mode(&mut self, number: usize, written: &PnmlTransition) -> Result<(), Problem> {
        let [mut taken, mut read, mut put, mut unless] = [(); 4].map(|()| Counts::new());
        for (kind, place, tokens) in &written.arcs {
            let counts = match kind {
                LinkKind::Take => &mut taken,
                LinkKind::Read => &mut read,
                LinkKind::Inhibit => &mut unless,
                LinkKind::Put | LinkKind::MayPut => &mut put,
            };
            self.add_tokens(*place, tokens, counts)?;
        }
        let arcs = [(taken, true), (read, false)].into_iter().flat_map(|(counts, takes)| {
            counts.into_iter().map(move |(place, weight)| Arc { place, weight, takes, slot: None })
        });
        self.transitions.push(Transition {
            name: written.name.clone(),
            span: written.span,
            arcs: arcs.collect(),
            unless: unless.into_keys().collect(),
            guard: None,
            equalities: Vec::new(),
            timing: Timing::Delay(Tree::constant(Value::Duration(0), written.span)),
            per: Vec::new(),
        });
        self.outputs.push(put);
        let values = written.variables.iter().zip(&self.mode);
        let values = values.map(|(v, colour)| (v.name.clone(), v.sort.value(*colour)));
        self.folding.modes.push((number, values.collect()));
        self.spend(written.variables.len() as i64)
    }

    fn add_tokens(
        &mut self,
        place: usize,
        tokens: &Multiset,
        counts: &mut Counts<usize>,
    ) -> Result<(), Problem> {
        let sort = &self.pnml.places[place].sort;
        for (colour, count) in self.multiset(tokens)?.into_iter().filter(|(_, n)| *n > 0) {
            let colours = &mut self.folding.colours;
            let number = *self.numbers.entry((place, colour)).or_insert_with(|| {
                colours.push((place, (*sort != Sort::Dot).then(|| sort.value(colour))));
                colours.len() - 1
            });
            // An arc stays in memory, so it counts for more than a step of evaluation.
            self.spend(10)?;
            if add(counts, number, count) > COUNT {
                return Err(Problem::new(self.span, format!("more than {COUNT} tokens at once")));
            }
        }
        Ok(())
    }

    fn colour(&mut self, term: &Colour) -> Result<i64, Problem> {
        self.spend(1)?;
        match term {
            Colour::Constant(colour) => Ok(*colour),
            Colour::Variable(number) => Ok(self.mode[*number]),
            Colour::Shift { of, by, size } => Ok((self.colour(of)? + by).rem_euclid(*size)),
            Colour::Tuple(parts) => {
                parts.iter().try_fold(0, |so_far, (part, n)| Ok(so_far * n + self.colour(part)?))
            }
            Colour::Test(test, parts) => {
                let first = self.colour(&parts[0])?;
                parts[1..].iter().try_fold(first, |a, b| Ok(test(a, self.colour(b)?).into()))
            }
        }
    }

    /// Evaluates a multiset. Counts saturate here, and are checked where they are used.
    fn multiset(&mut self, term: &Multiset) -> Result<Counts<i64>, Problem> {
        let mut counts = Counts::new();
        match term {
            Multiset::One(colour) => counts.extend([(self.colour(colour)?, 1)]),
            Multiset::All(size) => {
                self.spend(size.saturating_mul(10))?;
                counts.extend((0..*size).map(|colour| (colour, 1)));
            }
            Multiset::Times(times, of) => {
                counts = self.multiset(of)?;
                counts.values_mut().for_each(|count| *count = count.saturating_mul(*times));
            }
            Multiset::Sum(parts) | Multiset::Difference(parts) => {
                for (position, part) in parts.iter().enumerate() {
                    let adds = position == 0 || matches!(term, Multiset::Sum(_));
                    for (colour, count) in self.multiset(part)? {
                        add(&mut counts, colour, if adds { count } else { -count });
                    }
                }
            }
            Multiset::Product(parts) => {
                counts.insert(0, 1);
                for (part, size) in parts {
                    let heads = std::mem::take(&mut counts);
                    let tails = self.multiset(part)?;
                    self.spend(10 * heads.len() as i64 * tails.len() as i64 - 10)?;
                    for (head, m) in heads {
                        let tuples =
                            tails.iter().map(|(t, n)| (head * size + t, m.saturating_mul(*n)));
                        counts.extend(tuples);
                    }
                }
            }
        }
        self.spend(1 + counts.len() as i64)?;
        Ok(counts)
    }

    fn spend(&mut self, work: i64) -> Result<(), Problem> {
        self.work = self.work.saturating_add(work.max(0));
        let limit = if self.work > WORK {
            format!("{WORK} steps")
        } else if self.folding.colours.len() + self.transitions.len() > NODES {
            format!("{NODES} places and transitions")
        } else {
            return Ok(());
        };
        Err(Problem::new(self.span, format!("unfolding the net passes the limit of {limit}"))
            .hint("make its sorts smaller"))
    }
}

/// Adds `more` to a count, stopping at zero, and returns the new count.
fn add<K: Ord>(counts: &mut Counts<K>, key: K, more: i64) -> i64 {
    let count = counts.entry(key).or_default();
    *count = count.saturating_add(more).max(0);
    *count
}
