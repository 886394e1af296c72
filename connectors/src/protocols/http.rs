//! `http://` and `https://`: requests to a target, or as a source a callback that others post to.

pub(crate) mod auth;
mod callback;
mod client;
pub(crate) mod lines;
mod url;

use throng_datafactories::TargetFraming;

use self::client::HttpOptions;
pub(crate) use self::url::Web;
use crate::metrics::meter::REFUSAL_TIMER;
use crate::options::Options;
use crate::target::Connector;
use crate::{BadTarget, ClientSetup, Content, Driver, Source, Target, TargetError};

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    Web::parse(&format!("http:{rest}")).map(Target::new)
}

pub(crate) fn parse_secure(rest: &str) -> Result<Target, BadTarget> {
    Web::parse(&format!("https:{rest}")).map(Target::new)
}

impl Connector for Web {
    fn timers(&self, _: &Content) -> &'static [&'static str] {
        &[REFUSAL_TIMER]
    }

    fn framing(&self) -> TargetFraming {
        TargetFraming::Messages
    }

    fn addresses(&self) -> Vec<String> {
        vec![self.endpoint.to_string()]
    }

    fn check_options(&self, options: &[(String, String)]) -> Result<(), BadTarget> {
        HttpOptions::read(options).map(drop)
    }

    fn check_format(
        &self,
        format: throng_datafactories::Format,
        options: &[(String, String)],
    ) -> Result<(), BadTarget> {
        HttpOptions::read(options)?.suit(format)
    }

    fn keep_order(&self, options: &mut Vec<(String, String)>) -> Result<(), BadTarget> {
        match Options::new(options).count("connections", 1..=usize::MAX)? {
            None => options.push(("connections".into(), "1".into())),
            Some(1) => {}
            Some(_) => {
                return Err(BadTarget::new(
                    "requests on several `connections` overtake each other, so they are not `ordered`",
                    "remove `connections`; a `batch` carries more records on the one connection",
                ));
            }
        }
        Ok(())
    }

    fn connect(&self, setup: &ClientSetup) -> Result<Option<Driver>, TargetError> {
        client::connect(self, setup).map(Some)
    }

    fn check_source(&self, options: &[(String, String)]) -> Result<(), BadTarget> {
        callback::CallbackOptions::read(self, options).map(drop)
    }

    fn listen(&self, options: &[(String, String)]) -> Result<Box<dyn Source>, TargetError> {
        callback::open(self, callback::CallbackOptions::read(self, options)?)
    }
}
