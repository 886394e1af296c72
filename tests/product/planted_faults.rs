//! Faults are planted in stand-in pipelines and stores, and none may pass.

mod pipelines;
mod stores;
