//! The stable Rust API. Values cross it as JSON, so that none of the engine's types is part of it.

mod adapters;

use std::process::ExitCode;

use serde::Serialize;
use serde::de::DeserializeOwned;
use throng_scenario::Extensions;

/// A kind of node, which a scenario writes as `{NAME: TREE}`.
pub trait Node: 'static {
    const NAME: &str;
    /// One line, for the JSON Schema.
    const ABOUT: &str;
    /// What the tree under the name gives.
    type Input: DeserializeOwned;
    type Output: Serialize;

    /// Take all randomness from `seed`, and a run repeats on any number of agents. An error fails
    /// the action, and is reported with its line.
    fn draw(input: Self::Input, seed: u64) -> Result<Self::Output, String>;
}

/// An action that sends one item, which a scenario writes as `ACTION: {output: NAME, value: TREE}`.
/// Each worker has a factory of its own.
pub trait Factory: Default + Send + 'static {
    const ACTION: &str;
    /// One line, for the JSON Schema.
    const ABOUT: &str;
    /// Whether its items are Ethernet frames, for `pcap:` and `iface:`, and not records.
    const MAKES_FRAMES: bool = false;
    /// What `value` gives.
    type Input: DeserializeOwned;

    /// Fills `item`, which is empty, with the bytes to send. No newline is added. `seed` and errors
    /// are as for [`Node::draw`].
    fn process(&mut self, input: Self::Input, seed: u64, item: &mut Vec<u8>) -> Result<(), String>;
}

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
