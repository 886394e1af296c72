//! Compiles a transition of a net: its arcs, its guard, its timing and the ops of a firing.

use throng_contentmodels::{Fields, Form, Key, Problem, Reads, Syntax, Takes, Text, Tree, Type};
use throng_engine::Kind;
use throng_petrinet::{Arc, Timing, Transition};

use crate::compiler::actions::TOKENS;
use crate::compiler::builder::Builder;
use crate::compiler::rates;

/// The most input arcs that one transition may have from places whose tokens carry values.
const BINDINGS: usize = 32;

const NAMES: Takes = Takes::Either(&[Takes::Scalar, Takes::List(&Takes::Scalar)]);
const INPUTS: Takes = Takes::Either(&[NAMES, Takes::Named(&Takes::Scalar)]);
const LENGTH: Takes = Takes::Either(&[Takes::Scalar, Takes::Tree]);

pub const KEYS: &[Key] = &[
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

impl Builder<'_> {
    pub fn transition(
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
}
