//! The stable Rust API. Values cross it as JSON, so that none of the engine's types is part of it.

mod adapters;
mod traits;

use std::process::ExitCode;

use throng_scenario::Extensions;

pub use self::traits::{Factory, Node};

/// The `throng` command, with whatever has been added to it.
#[derive(Default)]
#[must_use]
pub struct Throng(Extensions);

impl Throng {
    /// Takes the place of any kind of that name, so that one added to Throng later breaks nothing.
    pub fn node<N: Node>(mut self) -> Self {
        self.0.nodes.retain(|kind| kind.name != N::NAME);
        self.0.nodes.push(adapters::node::<N>());
        self
    }

    /// Takes the place of any factory of that name.
    pub fn factory<F: Factory>(mut self) -> Self {
        self.0.factories.retain(|kind| kind.action != F::ACTION);
        self.0.factories.push(adapters::factory::<F>());
        self
    }

    /// Carries out the process's command line. Call it once, from `main`: local agents and an
    /// experiment's trials are further copies of the program.
    pub fn main(self) -> ExitCode {
        self.0.make_default();
        crate::cli::main()
    }
}
