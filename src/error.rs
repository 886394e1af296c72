//! The ways in which a command can fail. `cli` turns each into an exit status.

/// Why a command did not succeed.
pub enum CommandError {
    /// A check failed, and the command has already said which. The exit status is 1.
    Failed,
    /// The input was bad, and nothing was sent. The text is ready to print. The exit status is 2.
    BadInput(String),
    /// The run was degraded or aborted. The cause is here unless the command has printed it. The
    /// exit status is 3.
    Broken(Option<String>),
}

impl CommandError {
    pub fn bad_input(cause: impl std::fmt::Display) -> Self {
        Self::BadInput(format!("error: {cause}"))
    }

    pub fn broken(cause: impl std::fmt::Display) -> Self {
        Self::Broken(Some(format!("error: {cause}")))
    }
}
