//! The steps that an experiment is made of, and the two ways to use them: `runner` executes them,
//! and `emit` writes them as shell scripts.

pub(crate) mod emit;
pub(crate) mod kubernetes;
pub(crate) mod runner;
pub(crate) mod step;
