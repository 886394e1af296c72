//! A checked output URL.

use std::fmt::{self, Debug, Display};
use std::path::Path;
use std::sync::Arc;

use crate::{BadTarget, Content, Setup, Sink, SinkError, schemes};

/// Who opens a target.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Route {
    /// Items are counted and dropped.
    Discarded,
    /// One writer on the coordinator, in merged order.
    Gathered,
    /// Every worker opens its own socket.
    Network,
}

/// One outside system at one address. `Display` gives its URL without credentials.
pub(crate) trait Connector: Debug + Display + Send + Sync {
    fn route(&self) -> Route;

    fn path(&self) -> Option<&Path> {
        None
    }

    fn accepts(&self, _content: &Content) -> Result<(), BadTarget> {
        Ok(())
    }

    fn hosts_chat(&self) -> bool {
        false
    }

    fn takes_calls(&self) -> bool {
        false
    }

    fn timers(&self, _content: &Content) -> &'static [&'static str] {
        &[]
    }

    fn check_options(&self, options: &[(String, String)]) -> Result<(), BadTarget> {
        match options.first() {
            None => Ok(()),
            Some((name, _)) => Err(BadTarget::new(
                format!("unknown option `{name}`"),
                format!("`{self}` takes no options"),
            )),
        }
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Sink>, SinkError>;
}

#[derive(Clone, Debug)]
pub struct Target {
    connector: Arc<dyn Connector>,
}

impl Target {
    pub(crate) fn new(connector: impl Connector + 'static) -> Self {
        Self { connector: Arc::new(connector) }
    }

    /// Checks a URL without doing any I/O.
    pub fn parse(url: &str) -> Result<Target, BadTarget> {
        schemes::parse(url)
    }

    pub fn route(&self) -> Route {
        self.connector.route()
    }

    /// The file written, lexically normalised. It may be absolute or begin with `..`: confining
    /// it to a folder is the caller's decision.
    pub fn path(&self) -> Option<&Path> {
        self.connector.path()
    }

    pub fn accepts(&self, content: &Content) -> Result<(), BadTarget> {
        self.connector.accepts(content)
    }

    /// Whether chat that is sent to it is spoken live, and not as frames.
    pub fn hosts_chat(&self) -> bool {
        self.connector.hosts_chat()
    }

    /// Whether it is a SIP peer, which calls are placed to live.
    pub fn takes_calls(&self) -> bool {
        self.connector.takes_calls()
    }

    /// The names of what it times besides response, service and lag.
    pub fn timers(&self, content: &Content) -> &'static [&'static str] {
        self.connector.timers(content)
    }

    pub fn check_options(&self, options: &[(String, String)]) -> Result<(), BadTarget> {
        self.connector.check_options(options)
    }

    pub fn open(&self, setup: &Setup) -> Result<Box<dyn Sink>, SinkError> {
        self.accepts(setup.content)?;
        self.check_options(setup.options)?;
        self.connector.open(setup)
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.connector, f)
    }
}
