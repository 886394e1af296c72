//! A checked `http://` or `https://` URL, and the library client that sends to it.

use std::fmt;

use url::Url;

use crate::net::endpoint::Endpoint;
use crate::net::tls::Tls;
use crate::{BadTarget, TargetError};

#[derive(Clone)]
pub(crate) struct Web {
    /// With any user and password, which the client turns into basic authentication.
    pub url: Url,
    pub endpoint: Endpoint,
}

impl Web {
    pub fn parse(text: &str) -> Result<Self, BadTarget> {
        let bad = |problem: String| {
            BadTarget::new(format!("this URL {problem}"), "write it like `https://HOST/PATH`")
        };
        let url = Url::parse(text).map_err(|error| bad(format!("is malformed ({error})")))?;
        let scheme = ["http", "https"].into_iter().find(|scheme| *scheme == url.scheme());
        let scheme =
            scheme.ok_or_else(|| bad("does not begin with `http://` or `https://`".into()))?;
        let (host, port) =
            (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        Ok(Self { endpoint: Endpoint::parse(scheme, &format!("//{host}:{port}"))?, url })
    }

    /// It follows no redirect, asks no proxy and tries nothing twice: each would falsify a count,
    /// or go past an agent's list of targets.
    pub fn client(&self, tls: &Tls) -> Result<reqwest::Client, TargetError> {
        let builder = reqwest::Client::builder().tls_backend_preconfigured(tls.config()?);
        let builder = builder
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy();
        let agent = concat!("throng/", env!("CARGO_PKG_VERSION"));
        builder.user_agent(agent).build().map_err(|error| self.broken(&error))
    }

    pub fn broken(&self, error: &reqwest::Error) -> TargetError {
        let cause =
            std::iter::successors(Some(error as &dyn std::error::Error), |error| (*error).source())
                .skip(1)
                .last();
        let cause = cause.map_or("the request is malformed".into(), ToString::to_string);
        TargetError::new(
            format!("a request to {self} failed: {cause}"),
            match self.url.scheme() {
                "https" => "check the address, `ssl.ca.location` and its log",
                _ => "check the address, and the server's log",
            },
        )
    }
}

/// Without the query, which may hold a key.
impl fmt::Display for Web {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.endpoint, self.url.path())
    }
}
