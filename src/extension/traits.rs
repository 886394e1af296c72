//! The traits that a program implements to add a node or a factory.

use serde::Serialize;
use serde::de::DeserializeOwned;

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
