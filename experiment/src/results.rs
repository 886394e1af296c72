//! What an experiment has found, and the storing of it.

pub(crate) mod findings;
pub(crate) mod publish;
