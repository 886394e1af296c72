//! A net's places and transitions, and the ops of its initial tokens and firings.

use throng_contentmodels::{
    Fields, Form, Key, Problem, Reads, Syntax, Takes, Text, Tree, Type, Value,
};
use throng_engine::{Kind, limits};
use throng_petrinet::{Arc, Net, Place, Timing, Transition};

use crate::actions::{Survey, TOKENS};
use crate::builder::{Builder, reads_of};
use crate::rates;

/// Tokens in a place whose tokens have no values.
const PLAIN_TOKENS: u64 = 1 << 48;
/// Input arcs of one transition from places whose tokens have values.
const BINDINGS: usize = 32;
const ORDERS: &[&str] = &["random", "fifo"];

const PLACE_KEYS: &[Key] = &[
    Key::optional("count", Takes::Tree, "how many tokens it starts with"),
    Key::optional("token", Takes::Tree, "each initial token; `index` is its number"),
    Key::optional("order", Takes::Word(ORDERS), "which token is taken; by default a random one"),
];

const NAMES: Takes = Takes::Either(&[Takes::Scalar, Takes::List(&Takes::Scalar)]);
const INPUTS: Takes = Takes::Either(&[NAMES, Takes::Named(&Takes::Scalar)]);
const LENGTH: Takes = Takes::Either(&[Takes::Scalar, Takes::Tree]);

const TRANSITION_KEYS: &[Key] = &[
    Key::optional(
        "take",
        INPUTS,
        "the tokens that it takes: `place`, `[a, a, b]` or `{name: place}`",
    ),
    Key::optional("read", INPUTS, "as `take`, but the tokens stay"),
    Key::optional("unless", NAMES, "places that must be empty"),
    Key::optional("when", Takes::Scalar, "the guard"),
    Key::optional("delay", LENGTH, "how long it must stay enabled before it fires"),
    rates::RATE,
    rates::ARRIVALS,
    Key::optional("per", NAMES, "the bound tokens that each have a timer of their own"),
    Key::optional(
        "weight",
        Takes::Scalar,
        "its chance among immediate transitions of one priority",
    ),
    Key::optional(
        "priority",
        Takes::Scalar,
        "the highest immediate transition fires first; by default 0",
    ),
    Key::optional("let", Takes::Named(&Takes::Tree), "values for this firing, drawn in order"),
    Key::optional("do", Takes::Actions, "what a firing does"),
    Key::optional("hold", LENGTH, "how long after `do` the `put` tokens appear"),
    Key::optional("put", TOKENS, "the tokens that it puts: `place`, `[a, b]` or `{place: [tree]}`"),
];

const PLACE: Takes =
    Takes::Either(&[Takes::Scalar, Takes::List(&Takes::Tree), Takes::Keys(PLACE_KEYS)]);

pub const KEYS: &[Key] = &[
    Key::optional("places", Takes::Named(&PLACE), "the places, with their initial tokens"),
    Key::required("transitions", Takes::Named(&Takes::Keys(TRANSITION_KEYS)), "the transitions"),
];

/// The named entries under a transition's `key`: `{token: place}` or `{place: tokens}`.
fn named<'a>(transition: &'a Syntax, key: &str) -> &'a [(Syntax, Syntax)] {
    transition.get(key).and_then(|arcs| arcs.entries().ok()).unwrap_or_default()
}

/// Whether anything gives the place's tokens a value or a name, and whether every token that a
/// transition puts there is one that it has just taken from there.
fn usage(place: &str, transitions: &[(Syntax, Syntax)], survey: &Survey) -> (bool, bool) {
    let filled = survey.filled.iter().any(|filled| filled == place);
    let (mut coloured, mut closed) = (filled, !filled);
    for (_, transition) in transitions {
        let inputs = named(transition, "take").iter().chain(named(transition, "read"));
        let bound: Vec<_> =
            inputs.filter(|(_, from)| from.name() == place || from.name().contains("${")).collect();
        let put = transition.get("put").and_then(|put| put.get(place));
        coloured |= !bound.is_empty() || put.is_some();
        let hidden =
            |name: &str| transition.get("let").is_some_and(|values| values.get(name).is_some());
        let returned = |token: &Syntax| {
            bound.iter().any(|(name, _)| {
                token.name() == format!("${{{}}}", name.name()) && !hidden(name.name())
            })
        };
        closed &= put.is_none_or(|put| put.one_or_many().iter().all(returned));
    }
    (coloured, closed)
}

impl Builder<'_> {
    pub fn net(&mut self, name: Text, body: &Syntax, survey: &Survey) -> Result<(), Problem> {
        let fields = body.fields(KEYS)?;
        let (declared, written) = (fields.entries("places")?, fields.entries("transitions")?);
        self.compiler.frame.places = declared.iter().map(|(name, _)| name.name().into()).collect();
        let (mut places, mut types) = (Vec::new(), Vec::new());
        for (name, syntax) in declared {
            let (coloured, closed) = usage(name.name(), written, survey);
            let mut place = Place { name: name.name().into(), fifo: false, coloured };
            let ty = self.initial_tokens(places.len(), &mut place, syntax)?;
            types.push(if closed { ty } else { Type::Any });
            places.push(place);
        }
        self.op(Kind::Open, Reads::NOTHING, body.span);
        self.op(Kind::End, Reads::NOTHING, body.span);
        self.coloured = places.iter().map(|place| place.coloured).collect();
        let mut transitions = Vec::new();
        for (name, syntax) in written {
            let first_op = self.here();
            self.plan.programs[self.current].bodies.push(first_op);
            transitions.push(self.transition(name, syntax.fields(TRANSITION_KEYS)?, &types)?);
            self.compiler.frame.locals.clear();
        }
        self.plan.programs[self.current].net = Some(Net::new(name, places, transitions));
        Ok(())
    }

    /// Gives the type of the tokens.
    fn initial_tokens(
        &mut self,
        number: usize,
        place: &mut Place,
        syntax: &Syntax,
    ) -> Result<Type, Problem> {
        let (count, token) = match &syntax.form {
            Form::Scalar { .. } => (Some(syntax).filter(|count| !count.is_null()), None),
            Form::List(tokens) => {
                place.coloured = true;
                let tokens = self.compiler.trees(tokens)?;
                let ty = Type::common(tokens.iter().map(|token| token.ty.clone()));
                tokens.into_iter().for_each(|token| self.stage(number, Some(token), syntax));
                self.op(Kind::Release { hold: None }, Reads::NOTHING, syntax.span);
                return Ok(ty);
            }
            Form::Map(_) => {
                let fields = syntax.fields(PLACE_KEYS)?;
                place.fifo = fields
                    .get("order")
                    .map_or(Ok(0), |order| self.compiler.word(order, "order", ORDERS))?
                    == 1;
                (fields.get("count"), fields.get("token"))
            }
        };
        place.coloured |= token.is_some();
        let limit = if place.coloured { limits::TOKENS as u64 } else { PLAIN_TOKENS };
        let drawn = count
            .map(|count| self.compiler.tree(count))
            .transpose()?
            .filter(|c| c.as_constant().is_none());
        let known = match count.filter(|_| drawn.is_none()) {
            Some(count) => self.compiler.count(count, limit)?,
            None => u64::from(token.is_some()),
        };
        self.plan.programs[self.current].initial_tokens += known;
        if drawn.is_none() && token.is_none() {
            if known > 0 {
                self.op(Kind::Put(vec![(number, known as i64)]), Reads::NOTHING, syntax.span);
            }
            return Ok(Type::Any);
        }
        let count = drawn.unwrap_or_else(|| Tree::constant(Value::Int(known as i64), syntax.span));
        let mut ty = Type::Any;
        self.each(count.expect(&Type::Int)?, "index", |this| {
            let token = token.map(|token| this.compiler.tree(token)).transpose()?;
            ty = token.as_ref().map_or(Type::Any, |token| token.ty.clone());
            this.stage(number, token, syntax);
            this.op(Kind::Release { hold: None }, Reads::NOTHING, syntax.span);
            Ok(())
        })?;
        Ok(ty)
    }

    fn stage(&mut self, place: usize, token: Option<Tree>, at: &Syntax) {
        let reads = reads_of(&token);
        self.op(Kind::Stage { place, token }, reads, at.span);
    }

    fn place(&mut self, name: &Syntax) -> Result<usize, Problem> {
        let text = self.compiler.text(name)?;
        self.compiler.place(&text, name.span)
    }

    fn transition(
        &mut self,
        name: &Syntax,
        fields: Fields,
        types: &[Type],
    ) -> Result<Transition, Problem> {
        let mut arcs = Vec::new();
        for (key, takes) in [("take", true), ("read", false)] {
            fields.get(key).map_or(Ok(()), |inputs| self.arcs(inputs, takes, types, &mut arcs))?;
        }
        let unless = fields.get("unless").map_or(&[][..], Syntax::one_or_many);
        let unless = unless.iter().map(|place| self.place(place)).collect::<Result<_, _>>()?;
        let guard = fields.get("when").map(|guard| self.guard(guard)).transpose()?;
        let equalities =
            fields.get("when").map_or(Ok(Vec::new()), |guard| self.compiler.equalities(guard))?;
        let bound: Vec<Text> =
            self.compiler.frame.locals.iter().map(|(name, _)| name.clone()).collect();
        let mut per = Vec::new();
        for token in fields.get("per").map_or(&[][..], Syntax::one_or_many) {
            let slot = bound.iter().position(|name| name == token.name());
            per.push(slot.ok_or_else(|| {
                Problem::unknown(token.span, "bound token", token.name(), &bound)
            })?);
        }
        let timing = self.timing(name, fields, &per)?;

        let first = self.here();
        for (name, value) in fields.entries("let")? {
            let value = self.compiler.tree(value)?;
            self.local(name.name(), value);
        }
        let values = first..self.here();
        fields.get("do").map_or(Ok(()), |actions| self.task(actions))?;
        // If a `let` fails the firing does nothing, but still puts its tokens.
        self.fail_to_here(values);
        self.put(fields.get("put"), fields.get("hold"))?;
        self.op(Kind::End, Reads::NOTHING, name.span);
        Ok(Transition {
            name: name.name().into(),
            span: name.span,
            arcs,
            unless,
            guard,
            equalities,
            timing,
            per,
        })
    }

    fn arcs(
        &mut self,
        inputs: &Syntax,
        takes: bool,
        types: &[Type],
        arcs: &mut Vec<Arc>,
    ) -> Result<(), Problem> {
        let pairs: Vec<(Option<&Syntax>, &Syntax)> = match &inputs.form {
            Form::Map(named) => named.iter().map(|(name, place)| (Some(name), place)).collect(),
            _ => inputs.one_or_many().iter().map(|place| (None, place)).collect(),
        };
        for (name, place) in pairs {
            let place = self.place(place)?;
            if let Some(name) =
                name.filter(|name| self.compiler.frame.locals.iter().any(|(n, _)| n == name.name()))
            {
                return Err(name
                    .problem(format!("`{}` is bound twice", name.name()))
                    .hint("give each token its own name"));
            }
            let slot = name.map(|name| self.compiler.declare(name.name(), types[place].clone()));
            arcs.push(Arc { place, weight: 1, takes, slot });
        }
        if arcs.iter().filter(|arc| self.coloured[arc.place]).count() > BINDINGS {
            return Err(inputs
                .problem("this takes too many tokens that have values")
                .hint(format!("the limit is {BINDINGS}")));
        }
        Ok(())
    }

    fn guard(&mut self, syntax: &Syntax) -> Result<Tree, Problem> {
        let guard = self.compiler.expression(syntax, &Type::Bool)?;
        let forbidden = [
            (Reads::CLOCK, "the clock"),
            (Reads::STATE, "a pool, a sequence or another agent"),
            (Reads::RANDOM, "a random function"),
        ];
        match forbidden.iter().find(|(reads, _)| guard.reads(*reads)) {
            Some((_, what)) => Err(syntax
                .problem(format!("a guard cannot read {what}"))
                .hint("it is looked at only when tokens or variables change; use `delay` for time and `weight` for chance")),
            None => Ok(guard),
        }
    }

    fn timing(&mut self, name: &Syntax, fields: Fields, per: &[usize]) -> Result<Timing, Problem> {
        // Timing is drawn before a binding is chosen, so it sees only the tokens that own a timer.
        let bound = self.compiler.frame.locals.clone();
        let hidden = self
            .compiler
            .frame
            .locals
            .iter_mut()
            .enumerate()
            .filter(|(slot, _)| !per.contains(slot));
        hidden.for_each(|(_, (name, _))| *name = Text::default());
        let timing = self.visible_timing(name, fields).map_err(|problem| {
            match bound
                .iter()
                .find(|(token, _)| problem.message == format!("unknown name `{token}`"))
            {
                Some((token, _)) => problem.hint(format!(
                    "the token is chosen at firing; `per: {token}` gives each its own `delay`"
                )),
                None => problem,
            }
        });
        self.compiler.frame.locals = bound;
        timing
    }

    fn visible_timing(&mut self, name: &Syntax, fields: Fields) -> Result<Timing, Problem> {
        let misplaced = |keys: &[&str], why: &str, hint: &str| match keys
            .iter()
            .find_map(|key| Some((key, fields.get(key)?)))
        {
            Some((key, syntax)) => Err(syntax.problem(format!("`{key}` {why}")).hint(hint)),
            None => Ok(()),
        };
        let timing = match (rates::compile(&mut self.compiler, fields)?, fields.get("delay")) {
            (Some(_), Some(delay)) => {
                return Err(delay
                    .problem("a transition has a `delay` or a `rate`, not both")
                    .hint("remove one"));
            }
            (Some(rate), None) => Timing::Rate(rate),
            (None, Some(delay)) => Timing::Delay(self.compiler.expression(delay, &Type::Duration)?),
            (None, None) => {
                misplaced(
                    &["per"],
                    "gives timers, but the transition is immediate",
                    "add a `delay`, or remove this",
                )?;
                let priority = fields
                    .get("priority")
                    .map_or(Ok(0), |priority| self.compiler.integer(priority))?;
                Timing::Immediate { priority, weight: self.weight(fields, name.span)? }
            }
        };
        if !matches!(timing, Timing::Immediate { .. }) {
            let hint = "timed transitions race, and ties go in the order written; remove this";
            misplaced(&["weight", "priority"], "is only for an immediate transition", hint)?;
        }
        match &timing {
            Timing::Delay(tree) | Timing::Immediate { weight: tree, .. }
                if tree.reads(Reads::FEEDBACK | Reads::WAITS) =>
            {
                Err(Problem::new(
                    tree.span,
                    "a transition's timing cannot wait for a pool or another agent",
                )
                .hint("draw the value into a token or variable first"))
            }
            _ => Ok(timing),
        }
    }

    /// The ops that make tokens and put them, `hold` later.
    pub fn put(&mut self, tokens: Option<&Syntax>, hold: Option<&Syntax>) -> Result<(), Problem> {
        let Some(at) = tokens.or(hold) else { return Ok(()) };
        if self.compiler.frame.places.is_empty() && tokens.is_some() {
            return Err(at
                .problem("there is no place to put a token in")
                .hint("`put` adds to the `places` of the actor's own net"));
        }
        match tokens.map(|tokens| (tokens, &tokens.form)) {
            Some((_, Form::Map(filled))) => {
                filled.iter().try_for_each(|(place, tokens)| self.stage_values(place, tokens))?
            }
            Some((names, _)) => {
                let places = names
                    .one_or_many()
                    .iter()
                    .map(|name| self.place(name))
                    .collect::<Result<Vec<_>, _>>()?;
                if hold.is_none() && places.iter().all(|place| !self.coloured[*place]) {
                    self.op(
                        Kind::Put(places.into_iter().map(|place| (place, 1)).collect()),
                        Reads::NOTHING,
                        at.span,
                    );
                    return Ok(());
                }
                places.into_iter().for_each(|place| self.stage(place, None, at));
            }
            None => {}
        }
        if let Some(hold) = hold {
            let hold = self.compiler.expression(hold, &Type::Duration)?;
            self.op_of(hold, |hold| Kind::Release { hold: Some(hold) });
        }
        // After a `hold` this finds nothing to put, unless the hold has failed.
        self.op(Kind::Release { hold: None }, Reads::NOTHING, at.span);
        Ok(())
    }

    fn stage_values(&mut self, name: &Syntax, tokens: &Syntax) -> Result<(), Problem> {
        let place = self.compiler.place(name.name(), name.span)?;
        if let Some(Value::Int(_) | Value::Null) = tokens.literal() {
            return Err(tokens
                .mismatch("a list of tokens", "")
                .hint(format!("write `{{{0}: [value]}}` for a token with a value, or `put: [{0}, {0}]` for two plain ones", name.name())));
        }
        for token in self.compiler.trees(tokens.one_or_many())? {
            self.stage(place, Some(token), tokens);
        }
        Ok(())
    }
}
