//! Tests of the binary that need nothing else.

#[path = "../support/mod.rs"]
mod support;
