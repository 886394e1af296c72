//! Breadth-first search of the markings that a net can reach when time is ignored.
//!
//! [`crate::Instance`] decides what is enabled and takes the tokens, as it does in a run. The caller
//! supplies the rest of each firing.

mod findings;
mod state;
mod store;

pub use findings::{Deadlock, Findings, Folding, Holding, Step};
pub use state::State;
use store::StateSet;
use throng_contentmodels::{
    Context, Fault, Memory, Problem, Random, Seed, Span, Tree, Value, Workspace,
};

use crate::binding::Binding;
use crate::{Net, Timing};

/// The most bytes that the states found so far may take.
const MEMORY: usize = 1 << 29;
/// The most bindings of one transition in one state.
const BINDINGS: usize = 1_000_000;
/// The most coloured tokens that a state may have beyond those of the first state. Each one slows
/// down every step.
const MORE_TOKENS: i64 = 2000;
/// The most tokens in one place, few enough that no sum overflows.
const COUNT: i64 = 1 << 56;
/// The most firings that may be waiting in one state.
const UNDER_WAY: usize = 200;
const FAILURES: usize = 20;

/// How far a firing has got.
pub enum Progress {
    /// It has just taken its tokens, and has these locals.
    Fired(Vec<Value>),
    /// It has waited, and this was taken out of [`State::under_way`].
    Resumed(Value),
}

/// Why an exploration cannot go on.
pub enum Halt {
    /// The answer would be wrong.
    Refused(Problem),
    /// What has been found so far stands. The text names the limit.
    Limit(String),
}

/// What trees need to be drawn, other than the state itself, and the faults that they have raised.
pub struct Surroundings {
    pub random: Random,
    pub faults: Vec<Fault>,
    workspace: Workspace,
    memory: Memory,
}

impl Surroundings {
    pub fn new(seed: u64, start: i64) -> Self {
        let seed = Seed::new(seed);
        let workspace = Workspace::new(seed, start);
        Self { random: seed.stream(), faults: Vec::new(), workspace, memory: Memory::default() }
    }

    pub fn context<'a>(
        &'a mut self,
        variables: &'a [Value],
        counts: &'a [i64],
        locals: &'a mut Vec<Value>,
    ) -> Context<'a> {
        let Self { random, workspace, memory, .. } = self;
        workspace.rounds = 0;
        Context { random, elapsed: 0, index: 0, variables, counts, locals, memory, workspace }
    }

    /// Records a fault, unless its source position has one already or there are too many.
    pub fn note(&mut self, fault: Fault) {
        if self.faults.len() < FAILURES && self.faults.iter().all(|f| f.span() != fault.span()) {
            self.faults.push(fault);
        }
    }
}

/// The rest of a firing. Given the transition, and the state once its tokens are taken, it gives
/// every state in which the firing can end or begin to wait.
pub type Finish<'a> =
    dyn Fn(usize, State, Progress, &mut Surroundings) -> Result<Vec<State>, Halt> + 'a;

struct Explorer<'a> {
    net: &'a Net,
    finish: &'a Finish<'a>,
    surroundings: Surroundings,
}

/// Explores the states that can be reached from `first`, up to `max_states` of them.
pub fn explore(
    net: &Net,
    folding: &Folding,
    first: &State,
    finish: &Finish,
    surroundings: Surroundings,
    max_states: u32,
) -> Result<Findings, Problem> {
    let net = &untimed(net);
    let mut explorer = Explorer { net, finish, surroundings };
    let mut store = StateSet::default();
    let mut findings = Findings::new(folding);
    let most_tokens = coloured_tokens(net, first) + MORE_TOKENS;
    store.add(net, first, 0, u32::MAX);
    findings.observe(folding, first.marking.counts(net));
    let mut next = 0;
    let mut nearest = None;
    while next < store.len() && findings.limit.is_none() {
        let expanded = explorer.expand(&store.state(net, next), &mut |transition, _, state| {
            findings.fired[folding.modes[transition].0] = true;
            let counts = state.marking.counts(net);
            match store.add(net, &state, next, max_states) {
                Some(false) => return Ok(()),
                Some(true) => findings.observe(folding, counts),
                None => return Err(Halt::Limit(format!("{max_states} states"))),
            }
            Err(Halt::Limit(if store.bytes() > MEMORY {
                format!("{} MiB of states", MEMORY >> 20)
            } else if coloured_tokens(net, &state) > most_tokens {
                format!("{MORE_TOKENS} more tokens with values than at the start")
            } else if state.under_way.len() > UNDER_WAY {
                format!("{UNDER_WAY} firings under way")
            } else if counts.iter().any(|count| *count > COUNT) {
                format!("{COUNT} tokens in a place")
            } else {
                return Ok(());
            }))
        });
        match expanded {
            Ok(true) => {}
            Ok(false) => {
                findings.deadlocks += 1;
                nearest.get_or_insert(next);
            }
            Err(Halt::Limit(limit)) => findings.limit = Some(limit),
            Err(Halt::Refused(problem)) => return Err(problem),
        }
        next += 1;
    }
    findings.states = store.len();
    findings.nearest = nearest.map(|last| explorer.retrace(&mut store, folding, last));
    findings.failures = explorer.surroundings.faults;
    Ok(findings)
}

type Visit<'v> = dyn FnMut(usize, Option<&Binding>, State) -> Result<(), Halt> + 'v;

impl Explorer<'_> {
    /// Visits each successor of `state`, and says whether anything can fire.
    fn expand(&mut self, state: &State, visit: &mut Visit) -> Result<bool, Halt> {
        let net = self.net;
        let mut locals = Vec::new();
        let mut faults = Vec::new();
        let mut settled = state.marking.clone();
        let mut cx = self.surroundings.context(&state.variables, &[], &mut locals);
        settled.settle(net, &mut cx, &mut faults);
        let candidates = settled.candidates(net, &mut cx, &mut faults);
        for &number in &candidates {
            let mut cx = self.surroundings.context(&state.variables, &[], &mut locals);
            let bindings = state.marking.bindings(net, number, BINDINGS, &mut cx, &mut faults);
            let name = &net.transitions[number].name;
            let limit = || Halt::Limit(format!("{BINDINGS} bindings of `{name}` in one state"));
            for binding in bindings.ok_or_else(limit)? {
                let mut taken = state.clone();
                let fired = Progress::Fired(taken.marking.fire_with(net, number, &binding));
                for successor in (self.finish)(number, taken, fired, &mut self.surroundings)? {
                    visit(number, Some(&binding), successor)?;
                }
            }
        }
        // A wait may end at any point, even ahead of an immediate transition, as it may take no time.
        for (position, firing) in state.under_way.iter().enumerate() {
            if position > 0 && state.under_way[position - 1] == *firing {
                continue;
            }
            let mut resumed = state.clone();
            let (number, rest) = resumed.under_way.remove(position);
            let progress = Progress::Resumed(rest);
            for successor in (self.finish)(number, resumed, progress, &mut self.surroundings)? {
                visit(number, None, successor)?;
            }
        }
        faults.into_iter().for_each(|fault| self.surroundings.note(fault));
        Ok(!(candidates.is_empty() && state.under_way.is_empty()))
    }

    /// Builds the trace that leads to `last`. A state stores only its parent, so each firing is
    /// found again by expanding the parent.
    fn retrace(&mut self, store: &mut StateSet, folding: &Folding, last: u32) -> Deadlock {
        let net = self.net;
        let mut trace = Vec::new();
        let mut child = last;
        while child != 0 {
            let parent = store.state(net, store.parent(child));
            let mut step = None;
            // The parent was expanded before, so this finds the child before it can halt.
            let _ = self.expand(&parent, &mut |transition, binding, state| {
                if step.is_none() && store.is(net, child, &state) {
                    step = Some(folding.step(net, &parent.marking, transition, binding));
                }
                Ok(())
            });
            trace.extend(step);
            child = store.parent(child);
        }
        trace.reverse();
        let State { marking, variables, .. } = store.state(net, last);
        Deadlock { trace, marking: folding.holdings(net, &marking), variables }
    }
}

/// Copies the net with every delay set to zero, so that no delay can fail or draw.
fn untimed(net: &Net) -> Net {
    let at_once = Timing::Delay(Tree::constant(Value::Duration(0), Span::default()));
    let mut transitions = net.transitions.clone();
    net.timed.iter().for_each(|number| transitions[*number].timing = at_once.clone());
    Net::new(net.name.clone(), net.places.clone(), transitions)
}

fn coloured_tokens(net: &Net, state: &State) -> i64 {
    let places = net.places.iter().zip(state.marking.counts(net));
    places.filter(|(place, _)| place.coloured).map(|(_, count)| count).sum()
}
