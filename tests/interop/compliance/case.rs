//! The troubles that a server is put through.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Case {
    /// Nothing goes wrong. This shows that the server's evidence is complete.
    Healthy,
    /// The server answers every item with a refusal.
    Refusing,
    /// Its answers come later and later, until they pass the time-out.
    Slow,
    /// Its answers are lost for a moment, and then every connection is closed.
    Cut,
    /// It gets SIGSTOP, and goes on only after the run has ended.
    Stopped,
    /// It gets SIGKILL, and comes back only after the run has ended.
    Killed,
    /// It gets SIGKILL, and comes back during the run.
    Restarted,
    DownAtStart,
}

/// The time-out of an output whose server may stop answering.
pub const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

impl Case {
    pub const ALL: [Self; 8] = [
        Self::Healthy,
        Self::Refusing,
        Self::Slow,
        Self::Cut,
        Self::Stopped,
        Self::Killed,
        Self::Restarted,
        Self::DownAtStart,
    ];

    /// The name of each of its items is this and a number.
    pub fn prefix(self) -> String {
        format!("item-{self:?}-").to_lowercase()
    }

    /// The name of an actor's item, as a scenario writes it.
    pub fn item(self) -> String {
        format!("'{}${{n}}'", self.prefix())
    }

    /// The cases in which every item must be answered allow for a busy machine.
    pub fn timeout(self) -> Duration {
        match self {
            Self::Healthy | Self::Refusing => Duration::from_secs(20),
            _ => SHORT_TIMEOUT,
        }
    }

    /// The option that most protocols take their time-out from.
    pub fn timeout_option(self) -> String {
        format!("timeout: {}s", self.timeout().as_secs())
    }

    /// The numbers of its items that `text` names, with any repeats.
    pub fn items_in(self, text: &str) -> Vec<u64> {
        let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        text.split(&self.prefix()).skip(1).filter_map(number).collect()
    }
}
