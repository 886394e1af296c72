//! What goes wrong with a target, and what to do about it.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, ErrorKind};

/// A target that is wrong as written, found without any I/O. It never quotes a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {hint}")]
pub struct BadTarget {
    pub message: String,
    pub hint: String,
}

impl BadTarget {
    pub(crate) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }

    /// Every connector begins the error for a name that it does not know with the same words.
    pub(crate) fn is_unknown_option(&self) -> bool {
        self.message.starts_with("unknown option")
    }
}

/// A failure to open, write to or close a sink.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}; {remedy}")]
pub struct TargetError {
    cause: String,
    remedy: String,
    kind: Cow<'static, str>,
    pub fate: Fate,
}

/// What a failure means for the item that it is the [`Reply`](crate::Reply) to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Failed,
    /// Failed too, but by the target's own answer.
    Refused,
    /// The target may have it.
    Unknown,
    Unsent,
}

impl TargetError {
    pub(crate) fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: remedy.into(),
            kind: "error".into(),
            fate: Fate::Failed,
        }
    }

    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// A run reports the first failure of each kind, and counts replies by it.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    pub(crate) fn of_kind(self, kind: impl Into<Cow<'static, str>>) -> Self {
        Self { kind: kind.into(), ..self }
    }

    pub(crate) fn with(self, fate: Fate) -> Self {
        Self { fate, ..self }
    }

    /// An error from a file or pipe; `verb` completes "cannot ...".
    pub(crate) fn local(verb: &str, name: impl Display, error: &io::Error) -> Self {
        let remedy = match error.kind() {
            ErrorKind::BrokenPipe => "keep the reader running until the run ends",
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                "free some space, or write to another disk"
            }
            _ => "check that the path names a file that you may write",
        };
        Self::new(format!("cannot {verb} {name}: {error}"), remedy)
    }

    /// An error from a socket; `verb` completes "cannot ...".
    pub(crate) fn network(verb: &str, name: impl Display, error: &io::Error) -> Self {
        let remedy = match error.kind() {
            ErrorKind::ConnectionRefused => "check that the target is listening on that port",
            ErrorKind::BrokenPipe | ErrorKind::ConnectionReset | ErrorKind::NotConnected => {
                "the target closed the connection, so look in its log"
            }
            _ => "check the address, and the route and any firewall on the way to it",
        };
        Self::new(format!("cannot {verb} {name}: {error}"), remedy)
    }

    pub(crate) fn closed(name: impl Display) -> Self {
        Self::new(format!("{name} is closed"), "open it again before sending")
    }
}

impl From<BadTarget> for TargetError {
    fn from(bad: BadTarget) -> Self {
        Self::new(bad.message, bad.hint)
    }
}
