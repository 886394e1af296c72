//! The `throng` command as a library, to which a program of your own can add a [`Node`] or a
//! [`Factory`]. See `examples/extension.rs`.
//!
//! These three items are the whole of Throng's stable Rust API.

mod access;
mod agent;
mod agents;
mod analyze;
mod check;
mod cli;
mod compare;
mod completions;
mod console;
mod control;
mod coordinator;
mod experiment;
mod export;
mod extension;
mod follow;
mod import;
mod init;
mod loading;
mod local_agents;
mod net;
mod portal;
mod preview;
mod remove;
mod replacing;
mod report;
mod run;
mod runs;
mod schema;
mod score;
mod signals;
mod sql;
mod stop;
mod submit;
mod train;
mod warehouse;
mod ycsb;

pub use extension::{Factory, Node, Throng};

/// How a command ends, other than well. Each has its exit status.
enum Stopped {
    /// A threshold failed. The command has said which.
    Failed,
    /// Bad input, with nothing sent. The text is ready to print.
    BadInput(String),
    /// Degraded or aborted, with the cause unless the command has given it.
    Broken(Option<String>),
}

impl Stopped {
    fn bad_input(cause: impl std::fmt::Display) -> Self {
        Self::BadInput(format!("error: {cause}"))
    }

    fn broken(cause: impl std::fmt::Display) -> Self {
        Self::Broken(Some(format!("error: {cause}")))
    }
}
