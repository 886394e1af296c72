//! `throng completions`

use crate::console;
use crate::error::CommandError;

/// Print the script by which a shell completes commands and flags
#[derive(clap::Args)]
#[command(
    after_help = "Example: throng completions bash > ~/.local/share/bash-completion/completions/throng"
)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self, mut cli: clap::Command) -> Result<(), CommandError> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "throng", &mut script);
        console::print(&script)
    }
}
