//! Compiles an entry of the scenario's `spikes`.

use std::sync::Arc;

use rand::RngExt;

use super::Spike;
use crate::{Compiler, Key, Nanos, Problem, Syntax, Takes};

/// Random delays and omissions are drawn for this many occurrences, and then repeat.
const OCCURRENCES: usize = 4096;

impl Spike {
    pub const KEYS: &[Key] = &[
        Key::required("t0", Takes::Scalar, "when it begins to rise, from the run's beginning"),
        Key::required("t1", Takes::Scalar, "when it reaches its peak"),
        Key::required("t2", Takes::Scalar, "when it begins to fall"),
        Key::required("t3", Takes::Scalar, "when it is over"),
        Key::required("magnitude", Takes::Scalar, "the multiplier at the peak, 1 or more"),
        Key::optional("every", Takes::Scalar, "it comes again at this interval"),
        Key::optional("jitter", Takes::Scalar, "each one comes late by a random time up to this"),
        Key::optional("chance", Takes::Scalar, "the chance that each one happens; by default 100%"),
    ];

    pub fn compile(compiler: &mut Compiler, name: &str, body: &Syntax) -> Result<Self, Problem> {
        let fields = body.fields(Self::KEYS)?;
        let mut times = [0; 4];
        for (at, key) in ["t0", "t1", "t2", "t3"].into_iter().enumerate() {
            let written = fields.need(key)?;
            times[at] = compiler.duration(written)?;
            if times[at] < times[at.saturating_sub(1)] {
                return Err(written
                    .problem(format!("`{key}` is before `t{}`", at - 1))
                    .hint("all four times count from the run's beginning"));
            }
        }
        let written = fields.need("magnitude")?;
        let magnitude = compiler.number(written)?;
        if !(1.0..=1e6).contains(&magnitude) {
            return Err(written.mismatch("a multiplier from 1 to 1000000", "3"));
        }
        let jitter = fields.get("jitter").map_or(Ok(0), |time| compiler.duration(time))?;
        let chance = fields.get("chance").map_or(Ok(1.0), |share| compiler.share(share))?;
        let every = fields.get("every").map(|time| compiler.duration(time)).transpose()?;
        let room = (times[3] - times[0]).saturating_add(jitter).max(1);
        if let Some(written) = fields.get("every").filter(|_| every < Some(room)) {
            return Err(written
                .problem("the next spike would begin before this one is over")
                .hint("make `every` at least `t3` - `t0`, plus any `jitter`"));
        }
        let is_random = every.is_some() && (jitter > 0 || chance < 1.0);
        let count = if is_random { OCCURRENCES } else { 1 };
        let cycle = every.unwrap_or(room).checked_mul(count as Nanos);
        if cycle.and_then(|cycle| cycle.checked_add(times[0])).is_none() {
            return Err(body.problem("this spike lasts for centuries").hint("shorten its times"));
        }
        let random = &mut compiler.seed.with_bytes(name.as_bytes()).stream();
        let delay = |_| random.random_bool(chance).then(|| random.random_range(0..=jitter));
        Ok(Self { times, magnitude, every, delays: (0..count).map(delay).collect() })
    }

    /// Finds the spike that `syntax` names.
    pub fn named(compiler: &mut Compiler, syntax: &Syntax) -> Result<Arc<Self>, Problem> {
        let name = compiler.text(syntax)?;
        let found = compiler.spikes.get(&name).cloned();
        found.ok_or_else(|| Problem::unknown(syntax.span, "spike", &name, compiler.spikes.keys()))
    }
}
