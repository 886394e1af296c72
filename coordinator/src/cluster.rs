//! The agents that have joined: who is admitted, their connections and their clocks.

pub(crate) mod admission;
pub(crate) mod change;
pub(crate) mod member;
pub(crate) mod roster;
