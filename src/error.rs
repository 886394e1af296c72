//! The ways in which a command can fail. `cli` turns each into an exit status.

/// How a command ends, other than well. Each has its exit status.
pub enum CommandError {
    /// A threshold failed. The command has said which.
    Failed,
    /// Bad input, with nothing sent. The text is ready to print.
    BadInput(String),
    /// Degraded or aborted, with the cause unless the command has given it.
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
