//! Tests against other people's programs and data. `tests/interop/run` installs them.

#[path = "../support/mod.rs"]
mod support;

mod nets;
mod shared_scenarios;
mod tshark;
mod voip;
