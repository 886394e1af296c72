//! Why an agent cannot take part in a run.

use throng_connectors::TargetError;

use super::dialer::ConnectionError;

#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    /// What the coordinator has sent cannot be decoded or compiled here.
    #[error("{0}")]
    Scenario(String),
    #[error("cannot fetch the input files: {0}")]
    Inputs(Box<dyn std::error::Error + Send + Sync>),
    #[error("cannot make a folder for `dir:`: {0}")]
    Folder(std::io::Error),
    /// `subject` is an output or an observer, as messages name it.
    #[error("{subject}: {cause}")]
    NotAllowed { subject: String, cause: NotAllowed },
    #[error("{subject}: {cause}")]
    Target { subject: String, cause: TargetError },
    /// One of the others, with the scenario's secrets masked.
    #[error("{message}")]
    Masked { message: String, is_bad_input: bool },
    #[error(transparent)]
    Coordinator(#[from] ConnectionError),
    #[error(transparent)]
    Crashed(#[from] tokio::task::JoinError),
}

impl PrepareError {
    /// Whether the scenario must be changed, so that trying again would not help.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Target { cause, .. } => cause.is_bad_input(),
            Self::Masked { is_bad_input, .. } => *is_bad_input,
            _ => false,
        }
    }

    pub fn scenario(cause: impl ToString) -> Self {
        Self::Scenario(cause.to_string())
    }
}

/// Something that a scenario asks for, and that the agent's owner has not allowed.
#[derive(Debug, thiserror::Error)]
pub enum NotAllowed {
    #[error("{0} is not on the agent's `--allow` list")]
    Address(String),
    #[error("`{0}` would go past the agent's `--allow` list")]
    Option(&'static str),
    #[error(
        "a submitted scenario writes to no folder of an agent, unless that was started with `--allow file:{}`",
        .0.display()
    )]
    Writing(std::path::PathBuf),
    #[error(
        "a submitted scenario reads no file of an agent, unless that was started with `--allow file:{}`",
        .0.display()
    )]
    Reading(std::path::PathBuf),
}
