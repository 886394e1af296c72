//! `throng completions`

use clap::CommandFactory;

use crate::cli::Cli;
use crate::{Stopped, console};

/// Print the script by which a shell completes commands and flags
#[derive(clap::Args)]
#[command(
    after_help = "Example: throng completions bash > ~/.local/share/bash-completion/completions/throng"
)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self) -> Result<(), Stopped> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "throng", &mut script);
        console::print(&script)
    }
}
