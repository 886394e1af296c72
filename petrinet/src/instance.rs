//! One running copy of a net: its tokens, its timers, and the choice of what fires next.

mod moves;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;
use throng_contentmodels::{Bag, Context, Fault, Lottery, Nanos, Reads, Value};

use crate::binding::{Binding, Knowledge, Search};
use crate::net::bit;
use crate::per_token::TokenTimers;
use crate::rate::Beat;
use crate::{NEVER, Net, Timing};

/// The deadline of a transition that is enabled, but is immediate or will never be due.
const UNTIMED: Nanos = NEVER - 1;

/// Small and flat, since a run may have millions and each visit to one is a cache miss.
#[derive(Clone, Default)]
pub struct Instance {
    /// Each place's count, then each transition's deadline, which is [`NEVER`] while disabled.
    cells: SmallVec<[i64; 4]>,
    /// The transitions whose inputs have changed since they were last looked at.
    unsettled: u64,
    detail: Option<Box<Detail>>,
}

#[derive(Clone, Default)]
struct Detail {
    bags: Vec<Bag<Value>>,
    transitions: Vec<Progress>,
}

#[derive(Clone, Default)]
struct Progress {
    knowledge: Knowledge,
    timers: TokenTimers,
    beat: Option<Beat>,
}

impl Instance {
    pub fn new(net: &Net) -> Self {
        let mut cells = SmallVec::from_elem(0, net.places.len() + net.transitions.len());
        cells[net.places.len()..].fill(NEVER);
        let detail = net.detailed.then(|| {
            Box::new(Detail {
                bags: vec![Bag::default(); net.places.len()],
                transitions: vec![Progress::default(); net.transitions.len()],
            })
        });
        Self { cells, unsettled: u64::MAX, detail }
    }

    /// The tokens in each place.
    #[inline]
    pub fn counts(&self, net: &Net) -> &[i64] {
        &self.cells[..net.places.len()]
    }

    /// The tokens of a coloured place, oldest first.
    pub fn tokens(&self, place: usize) -> impl Iterator<Item = &Value> {
        self.detail.iter().flat_map(move |detail| detail.bags[place].iter())
    }

    /// Adds `copies` of a token. [`Instance::settle`] must follow the last of a group.
    #[inline]
    pub fn put(&mut self, net: &Net, place: usize, copies: i64, token: &Value) {
        self.cells[place] += copies;
        self.unsettled |= net.watchers[place];
        if let Some(detail) = self.detail.as_mut().filter(|_| net.places[place].coloured) {
            (0..copies).for_each(|_| detail.bags[place].push(token.clone()));
        }
    }

    /// Notes that a variable, which guards may read, has changed.
    pub fn variable_changed(&mut self, net: &Net) {
        self.unsettled |= net.variable_watchers;
        let progress = self.detail.iter_mut().flat_map(|detail| &mut detail.transitions);
        for (progress, transition) in progress.zip(&net.transitions) {
            if transition.guard_reads(Reads::VARIABLES) {
                progress.knowledge.forget();
                progress.timers.doubt();
            }
        }
    }

    /// Carries on under a net of the same shape as `old`. Timers run on, but for changed rates.
    pub fn replan(&mut self, old: &Net, net: &Net, now: Nanos) {
        self.unsettled = u64::MAX;
        let progress = self.detail.iter_mut().flat_map(|detail| &mut detail.transitions);
        for (number, progress) in progress.enumerate() {
            progress.knowledge = Knowledge::default();
            progress.timers.doubt();
            if let (Timing::Rate(before), Timing::Rate(rate)) =
                (&old.transitions[number].timing, &net.transitions[number].timing)
                && before != rate
            {
                progress.beat = Some(Beat::new(now, false));
                self.cells[net.places.len() + number] = NEVER;
            }
        }
    }

    /// When the first timer runs out.
    #[inline]
    pub fn deadline(&self, net: &Net) -> Nanos {
        let first = self.cells[net.places.len()..].iter().copied().min();
        first.filter(|first| *first < UNTIMED).unwrap_or(NEVER)
    }

    /// Whether [`Instance::fire`] is worth calling at `now`.
    #[inline]
    pub fn may_fire(&self, net: &Net, now: Nanos) -> bool {
        let deadlines = &self.cells[net.places.len()..];
        // Which timer is due is a matter of chance, so no branch depends on it.
        deadlines.iter().fold(false, |any, time| any | (*time <= now) | (*time == UNTIMED))
    }

    /// Starts the timers of transitions that have become enabled, and forgets those of the
    /// disabled. Guards and delays that fail are added to `faults`.
    #[inline]
    pub fn settle(&mut self, net: &Net, cx: &mut Context, faults: &mut Vec<Fault>) {
        while self.unsettled != 0 {
            let mut transition = self.unsettled.trailing_zeros() as usize;
            self.unsettled &= self.unsettled - 1;
            if transition >= net.transitions.len() {
                self.unsettled = 0;
            }
            while transition < net.transitions.len() {
                self.refresh(net, transition, cx, faults);
                transition += 64;
            }
        }
    }

    #[inline]
    fn refresh(&mut self, net: &Net, number: usize, cx: &mut Context, faults: &mut Vec<Fault>) {
        let (transition, rule) = (&net.transitions[number], &net.rules[number]);
        let (counts, deadlines) = self.cells.split_at_mut(net.places.len());
        let deadline = &mut deadlines[number];
        let mut enabled = rule.needs.iter().all(|(place, needed)| counts[*place] >= *needed)
            && transition.unless.iter().all(|place| counts[*place] == 0);
        let mut beat = None;
        if let Some(Detail { bags, transitions }) = self.detail.as_deref_mut() {
            let Progress { knowledge, timers, beat: own } = &mut transitions[number];
            if !enabled {
                timers.clear();
            } else if !rule.simple {
                if transition.guard_reads(Reads::COUNTS) {
                    knowledge.forget();
                    timers.doubt();
                }
                let (cx, guard) = (&mut cx.counting(counts), transition.guard.as_ref());
                let chosen = Search::unbound(rule);
                let mut search = Search { rule, guard, bags, knowledge, cx, faults, chosen };
                if !rule.per.is_empty() {
                    *deadline = timers.refresh(&mut search, |search| {
                        draw_deadline(net, number, None, search.cx, search.faults)
                    });
                    return;
                }
                enabled = search.enabled();
            }
            if !enabled {
                *own = None;
            }
            beat = Some(own);
        }
        if !enabled {
            *deadline = NEVER;
        } else if *deadline == NEVER {
            *deadline = draw_deadline(net, number, beat, &mut cx.counting(counts), faults);
        }
    }

    /// Fires the next transition that is due at `cx.elapsed`, as far as taking its tokens, which
    /// are left in their slots of `bound`. The instance must be settled, and is settled after.
    #[inline]
    pub fn fire(
        &mut self,
        net: &Net,
        cx: &mut Context,
        bound: &mut Vec<Value>,
        faults: &mut Vec<Fault>,
    ) -> Option<usize> {
        loop {
            let number = self
                .choose_immediate(net, cx, faults)
                .or_else(|| self.first_due(net, cx.elapsed))?;
            self.cells[net.places.len() + number] = NEVER;
            let Some(binding) = self.choose_binding(net, number, cx, faults) else { continue };
            self.take(net, number, &binding, bound);
            self.settle(net, cx, faults);
            return Some(number);
        }
    }

    #[inline]
    fn first_due(&self, net: &Net, now: Nanos) -> Option<usize> {
        let deadlines = &self.cells[net.places.len()..];
        let first = net.timed.iter().rfold(usize::MAX, |later, number| {
            std::hint::select_unpredictable(deadlines[*number] <= now, *number, later)
        });
        (first != usize::MAX).then_some(first)
    }

    #[inline]
    fn choose_immediate(
        &mut self,
        net: &Net,
        cx: &mut Context,
        faults: &mut Vec<Fault>,
    ) -> Option<usize> {
        let (counts, deadlines) = self.cells.split_at_mut(net.places.len());
        let (mut lottery, mut level) = (Lottery::default(), i64::MAX);
        for &(number, priority) in &net.immediate {
            if priority < level && lottery.winner().is_some() {
                break;
            }
            level = priority;
            if deadlines[number] != NEVER
                && let Timing::Immediate { weight, .. } = &net.transitions[number].timing
            {
                match weight.weight(&mut cx.counting(counts)) {
                    Ok(weight) => lottery.enter(number, weight, cx.random),
                    Err(fault) => faults.push(fault),
                }
            }
        }
        lottery.winner()
    }

    #[inline]
    fn choose_binding(
        &mut self,
        net: &Net,
        number: usize,
        cx: &mut Context,
        faults: &mut Vec<Fault>,
    ) -> Option<Binding> {
        let rule = &net.rules[number];
        let Some(detail) = self.detail.as_deref_mut().filter(|_| !rule.binds.is_empty()) else {
            return Some(Binding::new());
        };
        rule.binds.iter().for_each(|arc| detail.bags[arc.place].tidy());
        let Progress { knowledge, timers, .. } = &mut detail.transitions[number];
        let mut search = Search {
            rule,
            guard: net.transitions[number].guard.as_ref(),
            bags: &detail.bags,
            knowledge,
            cx: &mut cx.counting(&self.cells[..net.places.len()]),
            faults,
            chosen: Search::unbound(rule),
        };
        let found = (rule.per.is_empty() || timers.fire(&mut search)) && search.choose();
        found.then_some(search.chosen)
    }

    #[inline]
    fn take(&mut self, net: &Net, number: usize, binding: &[usize], bound: &mut Vec<Value>) {
        for arc in net.transitions[number].arcs.iter().filter(|arc| arc.takes) {
            self.cells[arc.place] -= arc.weight;
            self.unsettled |= net.watchers[arc.place];
        }
        self.unsettled |= bit(number);
        let Some(detail) = &mut self.detail else { return };
        for (arc, position) in net.rules[number].binds.iter().zip(binding) {
            let bag = &mut detail.bags[arc.place];
            let token = if arc.takes { bag.remove(*position) } else { bag.get(*position).cloned() };
            if let Some(slot) = arc.slot {
                bound.resize(bound.len().max(slot + 1), Value::Null);
                bound[slot] = token.unwrap_or_default();
            }
        }
    }
}

/// When a transition that has just become enabled will fire, if it stays so.
#[inline]
fn draw_deadline(
    net: &Net,
    number: usize,
    beat: Option<&mut Option<Beat>>,
    cx: &mut Context,
    faults: &mut Vec<Fault>,
) -> Nanos {
    let transition = &net.transitions[number];
    match &transition.timing {
        Timing::Immediate { .. } => UNTIMED,
        Timing::Delay(delay) => match delay.delay(cx) {
            Ok(delay) => cx.elapsed.saturating_add(delay).min(UNTIMED),
            Err(fault) => {
                faults.push(fault);
                NEVER
            }
        },
        Timing::Rate(rate) => {
            // A source, like a load entry, has its first turn at once.
            let source = transition.arcs.is_empty() && transition.unless.is_empty();
            let fresh = Beat::new(cx.elapsed, source && transition.guard.is_none());
            rate.next(beat.unwrap_or(&mut None).get_or_insert(fresh), cx.elapsed, cx.random)
        }
    }
}
