//! Every way that one firing's ops can go, with sends and spawns left out.

use throng_contentmodels::{Fault, Problem, Reads, Tree, Type, Value};
use throng_petrinet::{Halt, Net, Progress, State, Surroundings};

use super::slice::{Slice, bit, block_end, effects, own_bit, refusal, undecided};
use crate::executor::ops::next_item;
use crate::{Choice, Kind, Op};

/// Ops of one firing, over all the ways that it can go.
const STEPS: usize = 100_000;
/// Draws of a random condition, in search of both its outcomes.
const DRAWS: usize = 100_000;

pub(super) struct Firings<'a> {
    pub ops: &'a [Op],
    pub net: &'a Net,
    pub slice: &'a Slice,
    /// The first op of each transition.
    pub bodies: &'a [u32],
    /// For each op, whether a firing waits there while others go on. Empty if each is one step.
    pub waits: &'a [bool],
}

/// One way through a firing.
#[derive(Clone)]
struct Path {
    op: usize,
    state: State,
    locals: Vec<Value>,
    /// A bit for each local that was not worked out.
    unknown: u64,
    staged: Vec<(usize, Value)>,
    /// Whether it has already waited at `op`.
    has_waited: bool,
}

impl Path {
    /// Leaves the rest of the firing in the state. Locals that no longer matter are forgotten, so
    /// that they make no states of their own.
    fn suspend(mut self, transition: usize, live: u64) -> State {
        let is_live = |(slot, value)| if live & bit(slot) == 0 { Value::Null } else { value };
        let locals = self.locals.into_iter().enumerate().map(is_live).collect();
        let staged = self.staged.into_iter().flat_map(|(at, token)| [Value::Int(at as i64), token]);
        let rest = vec![
            Value::Int(self.op as i64),
            Value::Int((self.unknown | !live) as i64),
            Value::list(locals),
            Value::list(staged.collect()),
        ];
        self.state.under_way.push((transition, Value::list(rest)));
        self.state
    }

    /// Reads what [`Path::suspend`] has left.
    fn resume(state: State, rest: &Value) -> Result<Self, Fault> {
        let [op, unknown, locals, staged] = rest.as_list()? else {
            return Err(rest.mismatch("a suspended firing"));
        };
        let staged = staged.as_list()?.as_chunks::<2>().0.iter();
        let staged = staged.map(|[at, token]| Ok((at.as_int()? as usize, token.clone())));
        Ok(Self {
            op: op.as_int()? as usize,
            state,
            locals: locals.as_list()?.to_vec(),
            unknown: unknown.as_int()? as u64,
            staged: staged.collect::<Result<_, Fault>>()?,
            has_waited: true,
        })
    }
}

impl Firings<'_> {
    pub fn finish(
        &self,
        transition: usize,
        state: State,
        progress: Progress,
        surroundings: &mut Surroundings,
    ) -> Result<Vec<State>, Halt> {
        let first = self.bodies[transition];
        let start = match progress {
            Progress::Fired(locals) => {
                let op = first as usize;
                let staged = Vec::new();
                Path { op, state, locals, unknown: 0, staged, has_waited: false }
            }
            Progress::Resumed(rest) => Path::resume(state, &rest).map_err(|fault| {
                Halt::Refused(Problem::from_fault(&fault, self.ops[first as usize].span))
            })?,
        };
        let mut paths = vec![start];
        let mut ends = Vec::new();
        for _ in 0..STEPS {
            let Some(mut path) = paths.pop() else { return Ok(ends) };
            let op = &self.ops[path.op];
            if let Kind::End = op.kind {
                ends.push(path.state);
                continue;
            }
            if !std::mem::take(&mut path.has_waited) && self.waits.get(path.op) == Some(&true) {
                let live = self.slice.live_locals(path.op);
                ends.push(path.suspend(transition, live));
                continue;
            }
            let outcomes = self.outcomes(&mut path, surroundings).map_err(Halt::Refused)?;
            let copies = std::iter::repeat_n(path, outcomes.len());
            for (mut path, outcome) in copies.zip(outcomes) {
                if let Err(fault) = outcome.and_then(|value| self.apply(&mut path, value)) {
                    surroundings.note(fault.at(op.span));
                    path.op = op.on_failure as usize;
                }
                paths.push(path);
            }
        }
        Err(Halt::Limit(format!("{STEPS} steps in one firing")))
    }

    /// The values that the op's trees can give. `None` stands for any, where it does not matter.
    fn outcomes(
        &self,
        path: &mut Path,
        surroundings: &mut Surroundings,
    ) -> Result<Vec<Result<Option<Value>, Fault>>, Problem> {
        let op = &self.ops[path.op];
        let needed = self.slice.needed[path.op];
        let effects = effects(&op.kind);
        let known =
            effects.locals & path.unknown == 0 && effects.variables & !self.slice.variables == 0;
        let outside = undecided(effects.reads).or((!known).then_some("a value that is not known"));
        let variables = &path.state.variables;
        let counts = path.state.marking.counts(self.net);
        let mut draw = |tree: &Tree| {
            tree.value(&mut surroundings.context(variables, counts, &mut path.locals))
        };
        let tree = match &op.kind {
            Kind::Set { value, .. } | Kind::Let { value, .. } => Some(value),
            Kind::MakeToken { token, .. } => token.as_ref(),
            Kind::Unless { condition, .. } => Some(condition),
            _ => None,
        };
        match (outside, tree, &op.kind) {
            (Some(_), ..) if !needed => Ok(vec![Ok(None)]),
            (Some(source), ..) => {
                // Once a boolean has come out both ways, all its outcomes are known.
                let by_chance = known && undecided(effects.reads.without(Reads::RANDOM)).is_none();
                let tree = tree.filter(|tree| by_chance && tree.ty == Type::Bool);
                let both = [false, true].map(Value::Bool);
                let mut gives =
                    |tree, wanted| (0..DRAWS).any(|_| draw(tree).ok().as_ref() == wanted);
                match tree {
                    Some(tree) if both.iter().all(|wanted| gives(tree, Some(wanted))) => {
                        Ok(both.iter().map(|value| Ok(Some(value.clone()))).collect())
                    }
                    _ => Err(refusal(op.span, source)),
                }
            }
            (None, Some(tree), kind) => {
                let value = draw(tree);
                let last = &self.ops[block_end(self.ops, path.op) - 1].kind;
                let loops = matches!(last, Kind::Again(top) if *top as usize == path.op);
                if loops && !needed && matches!(value, Ok(Value::Bool(true))) {
                    return Err(Problem::new(op.span, "cannot explore: this loop never ends")
                        .hint("a firing is explored as one step; make the loop a transition"));
                }
                let ignored = !needed && !matches!(kind, Kind::Let { .. });
                Ok(vec![if ignored { Ok(None) } else { value.map(Some) }])
            }
            (None, None, Kind::Branch(choices)) if needed => Ok(match arms(choices, draw) {
                Ok(arms) if arms.is_empty() => vec![Ok(None)],
                Ok(arms) => arms.into_iter().map(|to| Ok(Some(Value::Int(to.into())))).collect(),
                Err(fault) => vec![Err(fault)],
            }),
            (None, None, _) => Ok(vec![Ok(needed.then_some(Value::Null))]),
        }
    }

    /// Applies one of the outcomes of the path's current op.
    fn apply(&self, path: &mut Path, outcome: Option<Value>) -> Result<(), Fault> {
        let at = path.op;
        let marking = &mut path.state.marking;
        path.op += 1;
        match (&self.ops[at].kind, outcome) {
            (Kind::Set { variable, .. }, Some(value)) => path.state.variables[*variable] = value,
            (Kind::Let { slot, .. }, Some(value)) => {
                path.locals.resize(path.locals.len().max(slot + 1), Value::Null);
                path.locals[*slot] = value;
                path.unknown &= !own_bit(*slot);
            }
            (Kind::Let { slot, .. }, None) => path.unknown |= bit(*slot),
            (Kind::MakeToken { place, .. }, Some(token)) => path.staged.push((*place, token)),
            (Kind::Release { .. }, _) => {
                path.staged.drain(..).for_each(|(at, token)| marking.put(self.net, at, 1, &token));
            }
            (Kind::Put(tokens), _) => {
                tokens.iter().for_each(|(at, n)| marking.put(self.net, *at, *n, &Value::Null));
            }
            (Kind::Jump(to) | Kind::Again(to), _) => path.op = *to as usize,
            (Kind::Unless { .. }, Some(holds)) if holds.as_bool()? => {}
            (Kind::Next { slot, .. }, Some(_)) if next_item(&mut path.locals, *slot)? => {
                path.unknown &= !own_bit(slot + 2);
            }
            (Kind::Branch(_), Some(to)) => path.op = to.as_int()? as usize,
            _ => path.op = block_end(self.ops, at),
        }
        Ok(())
    }
}

/// The first op of each arm that has a chance.
fn arms(
    choices: &[Choice],
    mut draw: impl FnMut(&Tree) -> Result<Value, Fault>,
) -> Result<Vec<u32>, Fault> {
    let mut arms = Vec::new();
    for Choice { when, weight, to } in choices {
        if when.as_ref().map_or(Ok(true), |when| draw(when)?.as_bool())? {
            match draw(weight)?.as_number()? {
                0.0 => {}
                ..0.0 => return Err(Fault::new("a weight cannot be negative")),
                _ => arms.push(*to),
            }
        }
    }
    Ok(arms)
}
