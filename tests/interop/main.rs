//! Tests against other people's programs and data. `tests/interop/run` installs them.

#[path = "../support/mod.rs"]
mod support;

mod interfaces;
mod captures;
mod nets;
mod shared_scenarios;
mod tshark;
mod voip;
