//! The `throng` command. Each subcommand has its file.

mod agent;
mod check;
mod console;
mod init;
mod loading;
mod local_agents;
mod net;
mod preview;
mod run;
mod schema;
mod train;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// A distributed load generator that knows the truth about what it sent.
#[derive(Parser)]
#[command(version, after_help = "Start with: throng init, and then: throng run orders.yaml")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How much to log to standard error: off, error, warn, info, debug or trace
    #[arg(long, global = true, env = "THRONG_LOG", default_value = "warn", value_name = "LEVEL")]
    log: LevelFilter,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Check(check::Check),
    Preview(preview::Preview),
    Init(init::Init),
    Schema(schema::Schema),
    #[command(subcommand)]
    Net(net::Net),
    Train(train::Train),
    #[command(hide = true)]
    Agent(agent::Agent),
}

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

fn main() -> ExitCode {
    let cli = Cli::parse();
    let logs =
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(console::coloured());
    // The libraries log every HTTP/2 frame at `debug`, which would bury our own lines.
    let libraries =
        if cli.log == LevelFilter::TRACE { cli.log } else { cli.log.min(LevelFilter::WARN) };
    let filter = Targets::new().with_target("throng", cli.log).with_default(libraries);
    logs.with_max_level(cli.log).finish().with(filter).init();
    let outcome = match cli.command {
        Command::Run(command) => on_runtime(command.execute()),
        Command::Agent(command) => on_runtime(command.execute()),
        Command::Check(command) => command.execute(),
        Command::Preview(command) => command.execute(),
        Command::Init(command) => command.execute(),
        Command::Net(command) => command.execute(),
        Command::Schema(command) => command.execute(),
        Command::Train(command) => command.execute(),
    };
    let (status, text) = match outcome {
        Ok(()) => (0, None),
        Err(Stopped::Failed) => (1, None),
        Err(Stopped::BadInput(text)) => (2, Some(text)),
        Err(Stopped::Broken(text)) => (3, text),
    };
    text.iter().for_each(|text| console::tell(text));
    ExitCode::from(status)
}

/// One thread is enough for messages, since workers and writers have their own.
fn on_runtime(command: impl Future<Output = Result<(), Stopped>>) -> Result<(), Stopped> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime =
        builder.enable_all().max_blocking_threads(2 * local_agents::MAX_THREADS as usize).build();
    let runtime = runtime.map_err(Stopped::broken)?;
    let outcome = runtime.block_on(command);
    // A write to a pipe that nobody reads would otherwise keep the process for ever.
    runtime.shutdown_background();
    outcome
}
