//! What the network does to one direction's packets: it loses some, and delays them.

use rand::RngExt;
use throng_contentmodels::units::SECOND;
use throng_contentmodels::{
    Compiler, Context, Fault, Key, Memory, Nanos, Problem, Random, Reads, Seed, Syntax, Takes,
    Tree, Type, Value, Workspace,
};

use crate::party::check_constant;

const LONGEST_DELAY: Nanos = 60 * SECOND;

pub const LOSS_KEYS: &[Key] = &[
    Key::required("share", Takes::Tree, "how many packets are lost, as in `5%`"),
    Key::optional("burst", Takes::Tree, "how many are lost in a row, on average"),
];

pub struct LossRule {
    pub share: Tree,
    pub burst: Option<Tree>,
}

/// Gilbert's model: a packet's chance of being lost depends on whether the last one was.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Loss {
    /// The chance that the next packet is lost.
    chance: f64,
    /// The chance of a loss after a packet that arrived, and after one that was lost.
    after: [f64; 2],
}

impl LossRule {
    pub fn compile(compiler: &mut Compiler, syntax: &Syntax) -> Result<Self, Problem> {
        let written = match syntax.get("share").or(syntax.get("burst")) {
            Some(_) => syntax.fields(LOSS_KEYS)?.need("share")?,
            None => syntax,
        };
        let share = compiler.tree(written)?;
        let burst = syntax.get("burst").map(|b| compiler.tree(b)?.expect(&Type::Float));
        let burst = burst.transpose()?;
        for (value, span) in share.outcomes().unwrap_or_default() {
            let share = value.as_share().map_err(|fault| Problem::from_fault(&fault, span))?;
            burst.iter().try_for_each(|tree| check_constant(tree, |b| Loss::bursts(share, b)))?;
        }
        Ok(Self { share, burst })
    }

    pub fn draw(&self, cx: &mut Context) -> Result<Loss, Fault> {
        let share = self.share.get(cx, Value::as_share)?;
        match &self.burst {
            Some(burst) => burst.get(cx, |burst| Loss::bursts(share, burst)),
            None => Ok(Loss::independent(share)),
        }
    }
}

impl Loss {
    pub fn independent(share: f64) -> Self {
        Self { chance: share, after: [share; 2] }
    }

    fn bursts(share: f64, burst: &Value) -> Result<Self, Fault> {
        // At least one packet arrives between two bursts.
        let (burst, shortest) = (burst.as_number()?, (share / (1.0 - share)).max(1.0));
        match burst {
            _ if share == 1.0 => Ok(Self::independent(share)),
            _ if burst + 1e-9 < shortest => Err(Fault::new(format!(
                "at this share of loss, `burst` is at least {shortest:.2} packets"
            ))),
            _ => Ok(Self {
                chance: share,
                after: [share / (1.0 - share) / burst, 1.0 - 1.0 / burst],
            }),
        }
    }

    pub fn takes_next(&mut self, random: &mut Random) -> bool {
        let lost = random.random::<f64>() < self.chance;
        self.chance = self.after[usize::from(lost)];
        lost
    }
}

pub fn compile_delay(compiler: &mut Compiler, syntax: &Syntax) -> Result<Tree, Problem> {
    let tree = compiler.expression(syntax, &Type::Duration)?;
    if tree.reads(Reads::STATE) {
        return Err(syntax
            .problem("a delay is drawn for each packet, so it cannot use a pool or `sequence`")
            .hint("draw that in a variable before the call"));
    }
    check_constant(&tree, delay).map(|()| tree)
}

pub fn delay(value: &Value) -> Result<Nanos, Fault> {
    match value.as_duration()? {
        delay @ ..=LONGEST_DELAY => Ok(delay.max(0)),
        _ => Err(Fault::new(format!("a packet's delay is at most {}s", LONGEST_DELAY / SECOND))),
    }
}

pub enum Delay {
    Fixed(Nanos),
    Drawn(Box<Jitter>),
}

/// A tree, with what it could see when the call began.
pub struct Jitter {
    tree: Tree,
    random: Random,
    index: i64,
    variables: Vec<Value>,
    counts: Vec<i64>,
    locals: Vec<Value>,
}

impl Delay {
    pub fn new(tree: &Tree, seed: Seed, cx: &mut Context) -> Result<Self, Fault> {
        if !tree.reads(Reads::RANDOM | Reads::CLOCK) {
            return tree.get(cx, delay).map(Self::Fixed);
        }
        // One delay is drawn now, so that a tree that always fails will fail the call and not each
        // packet.
        cx.aside(seed, |cx| tree.get(cx, Value::as_duration))?;
        Ok(Self::Drawn(Box::new(Jitter {
            tree: tree.clone(),
            random: seed.stream(),
            index: cx.index,
            variables: if tree.reads(Reads::VARIABLES) { cx.variables.into() } else { Vec::new() },
            counts: if tree.reads(Reads::COUNTS) { cx.counts.into() } else { Vec::new() },
            locals: cx.locals.clone(),
        })))
    }

    /// The delay of a packet that is sent at `now`.
    pub fn next(&mut self, now: Nanos, workspace: &mut Workspace) -> Result<Nanos, Fault> {
        let Jitter { tree, random, index, variables, counts, locals } = match self {
            Self::Fixed(delay) => return Ok(*delay),
            Self::Drawn(jitter) => &mut **jitter,
        };
        workspace.rounds = 0;
        let (elapsed, index, memory) = (now, *index, &mut Memory::default());
        let mut cx =
            Context { random, elapsed, index, variables, counts, locals, memory, workspace };
        tree.get(&mut cx, delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bursts_have_the_share_and_the_length_asked_for() {
        let (mut loss, random) =
            (Loss::bursts(0.1, &Value::Int(4)).unwrap(), &mut Seed::new(1).stream());
        let fates = Vec::from_iter((0..400_000).map(|_| loss.takes_next(random)));
        let lost = fates.iter().filter(|lost| **lost).count() as f64;
        let bursts = fates.windows(2).filter(|pair| pair == &[false, true]).count() as f64;
        assert!((lost / 400_000.0 - 0.1).abs() < 0.005, "{lost}");
        assert!((lost / bursts - 4.0).abs() < 0.15, "{bursts}");
    }
}
