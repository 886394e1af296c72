//! A scenario that has loaded.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use throng_contentmodels::{
    Compiler, Export, NODE_KINDS, Nanos, NodeKind, Problem, Seed, Span, Syntax, Text, Value,
};
use throng_datafactories::{FACTORY_KINDS, FactoryKind};
use throng_engine::Plan;

use crate::compiler::{definitions, top_level};
use crate::source::recipe::Origin;
use crate::{
    Destination, Document, LoadError, Measure, Observer, Overrides, Recipe, Sources, Threshold,
};

/// The kinds of node and of factory that scenarios may use.
#[derive(Clone)]
pub struct Extensions {
    pub nodes: Vec<NodeKind>,
    pub factories: Vec<FactoryKind>,
}

/// A program has one language, whichever of its commands or servers loads a scenario.
static LANGUAGE: OnceLock<Extensions> = OnceLock::new();

impl Default for Extensions {
    fn default() -> Self {
        let built_in = || Self {
            nodes: NODE_KINDS.to_vec(),
            factories: FACTORY_KINDS
                .iter()
                .copied()
                .chain(throng_connectors::registered_actions())
                .collect(),
        };
        LANGUAGE.get().cloned().unwrap_or_else(built_in)
    }
}

impl Extensions {
    /// Only the first call counts.
    pub fn make_default(self) {
        LANGUAGE.get_or_init(|| self);
    }
}

/// Scenario time at the beginning.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    At(Nanos),
    /// This long after the wall clock's time.
    FromNow(Nanos),
}

impl Start {
    pub fn given(self, wall: Nanos) -> Nanos {
        match self {
            Self::At(time) => time,
            Self::FromNow(offset) => wall.saturating_add(offset),
        }
    }
}

pub struct Scenario {
    pub name: String,
    /// Its `start` is left for the host to fill in, once the run's beginning is chosen.
    pub plan: Plan,
    pub start: Start,
    pub backfill: bool,
    /// By channel.
    pub destinations: Vec<Destination>,
    pub observers: Vec<Observer>,
    pub thresholds: Vec<Threshold>,
    pub measures: Vec<Measure>,
    /// A load entry whose actors never stop arriving.
    pub endless: Option<Span>,
    /// What was done to an input so that it could be used.
    pub warnings: Vec<String>,
    /// Of the nets that something runs.
    pub diagrams: Vec<throng_petrinet::Diagram>,
    pub exports: Vec<Export>,
    pub sources: Sources,
    pub recipe: Recipe,
    /// Where each of the recipe's input files is on this machine.
    pub places: BTreeMap<String, PathBuf>,
    pub params: BTreeMap<Text, Value>,
}

/// What can be told of a scenario before its params have their values.
pub struct Params {
    pub names: Vec<String>,
    root: Syntax,
}

impl Params {
    /// Mixes what its main file says into `seed`.
    pub fn digest(&self, seed: Seed) -> Seed {
        self.root.digest(seed)
    }
}

impl Scenario {
    pub fn params_of(path: &str) -> Result<Params, LoadError> {
        Document::open(path)?.read(|compiler, root| {
            definitions::define(compiler, root, &[])?;
            Ok(Params {
                names: compiler.params.keys().map(Text::to_string).collect(),
                root: root.clone(),
            })
        })
    }

    /// Loads the file at `path`, or `builtin:NAME`.
    pub fn load(
        path: &str,
        overrides: Overrides,
        extensions: &Extensions,
    ) -> Result<Self, LoadError> {
        Self::from_origin(Origin::new(path, overrides, None), extensions, &mut |_| Ok(()))
    }

    /// Loads `text` as if it were the file at `path`.
    pub fn from_text(
        path: &str,
        text: &str,
        overrides: Overrides,
        extensions: &Extensions,
    ) -> Result<Self, LoadError> {
        let mut origin = Origin::new(path, overrides, None);
        origin.noted.sources.insert(path.into(), text.into());
        Self::from_origin(origin, extensions, &mut |_| Ok(()))
    }

    /// Loads a scenario that is to be submitted. `path` is relative to `root`, which has no links
    /// in it, and nothing outside `root` is read.
    pub fn bundle(
        path: &str,
        root: PathBuf,
        overrides: Overrides,
        extensions: &Extensions,
    ) -> Result<Self, LoadError> {
        let mut origin = Origin::new(path, overrides, None);
        (origin.root, origin.noted.bundled) = (Some(root), true);
        let scenario = Self::from_origin(origin, extensions, &mut |_| Ok(()))?;
        scenario.check_confined().map(|()| scenario)
    }

    /// Loads what another process did. `files` has the place of each of the recipe's input files,
    /// and nothing else on this machine, file or environment, is read.
    pub fn follow(
        recipe: &Recipe,
        files: &BTreeMap<String, PathBuf>,
        extensions: &Extensions,
    ) -> Result<Self, LoadError> {
        Self::from_origin(
            Origin::new(&recipe.main, recipe.overrides.clone(), Some((recipe, files))),
            extensions,
            &mut |_| Ok(()),
        )
    }

    pub(crate) fn from_origin(
        mut origin: Origin,
        extensions: &Extensions,
        inspect: top_level::Inspect,
    ) -> Result<Self, LoadError> {
        let (main, overrides) = (origin.noted.main.clone(), origin.noted.overrides.clone());
        let compiler = Compiler::new(&mut origin, &extensions.nodes);
        let loaded: Result<Self, Problem> =
            top_level::load(compiler, &main, &overrides, &extensions.factories, inspect);
        match loaded {
            Ok(mut scenario) => {
                let sources = origin.sources_with(&scenario.credentials());
                scenario.diagrams.iter_mut().for_each(|diagram| sources.redact_diagram(diagram));
                Ok(Self { sources, recipe: origin.noted, places: origin.places, ..scenario })
            }
            Err(problem) => Err(LoadError { problem, sources: Box::new(origin.sources()) }),
        }
    }

    /// The secrets in the URLs and options of its outputs, observers and registries.
    pub fn credentials(&self) -> Vec<String> {
        let of_outputs = self.destinations.iter().flat_map(|to| &to.secrets);
        of_outputs.chain(self.observers.iter().flat_map(|o| &o.secrets)).cloned().collect()
    }

    /// Equal in two processes if they are one release, read the same bytes, and made the same plan.
    pub fn hash(&self) -> String {
        let plan = &self.plan;
        let ops: Vec<_> = plan.ops.iter().map(|op| (op.span, op.on_failure)).collect();
        let shape = (plan.seed, plan.duration, plan.channels.len(), plan.programs.len(), ops);
        let described = postcard::to_stdvec(&(env!("CARGO_PKG_VERSION"), &self.recipe, shape));
        blake3::hash(&described.unwrap_or_default()).to_string()
    }
}
