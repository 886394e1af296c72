//! A server that a pipeline posts its results to.

use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use bytes::Bytes;
use tokio::sync::mpsc;

use super::Web;
use super::gate::Gate;
use crate::options::Options;
use crate::runtime::runtime;
use crate::source::{MESSAGE_BYTES, Polled};
use crate::{BadTarget, Source, TargetError};

/// Bodies that wait to be read. Beyond them, callers wait for their answer.
const WAITING: usize = 256;

#[derive(Clone)]
pub struct Settings {
    path: String,
    gate: Gate,
}

impl Settings {
    pub fn read(web: &Web, given: &[(String, String)]) -> Result<Self, BadTarget> {
        let (mut options, host) = (Options::new(given), web.url.host_str().unwrap_or_default());
        let gate = Gate::new(options.text("token"));
        let is_here = crate::is_loopback(host);
        if web.url.scheme() == "https" {
            return Err(BadTarget::new(
                "a callback has no TLS",
                "write `http://`, and put a proxy before it if need be",
            ));
        } else if !web.url.username().is_empty() || web.url.password().is_some() {
            return Err(BadTarget::new(
                "a callback's address takes no user or password",
                "remove them, and give the option `token`, which callers must show as a bearer",
            ));
        } else if !(options.flag("insecure")? || is_here) {
            let hint =
                "add `options: {insecure: true}`, and perhaps a `token` that callers must show";
            return Err(BadTarget::new(
                format!("{web} would listen beyond this machine, without TLS"),
                hint,
            ));
        }
        options.finish().map(|()| Self { path: web.url.path().into(), gate })
    }

    async fn take(&self, request: Request) -> Result<Bytes, StatusCode> {
        match () {
            // A web page could otherwise reach the loopback through its visitor's browser.
            () if request.headers().contains_key(header::ORIGIN) => Err(StatusCode::FORBIDDEN),
            () if !self.gate.admits(request.headers()) => Err(StatusCode::UNAUTHORIZED),
            () if request.uri().path() != self.path => Err(StatusCode::NOT_FOUND),
            () if ![Method::POST, Method::PUT].contains(request.method()) => {
                Err(StatusCode::METHOD_NOT_ALLOWED)
            }
            () => axum::body::to_bytes(request.into_body(), MESSAGE_BYTES)
                .await
                .map_err(|_| StatusCode::PAYLOAD_TOO_LARGE),
        }
    }
}

pub fn open(web: &Web, settings: Settings) -> Result<Box<dyn Source>, TargetError> {
    let (runtime, addresses) = (runtime()?, web.endpoint.resolve()?);
    let listener =
        runtime.block_on(tokio::net::TcpListener::bind(&addresses[..])).map_err(|error| {
            TargetError::new(
                format!("cannot listen on {web}: {error}"),
                "give the observer a free port of this machine",
            )
        })?;
    let (arrived, arrivals) = mpsc::channel(WAITING);
    let answer = move |request: Request| async move {
        match settings.take(request).await {
            Ok(body) => {
                arrived.send(Ok(body)).await.map_or(StatusCode::GONE, |()| StatusCode::NO_CONTENT)
            }
            Err(refusal) => refusal,
        }
    };
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    Ok(Box::new(Polled::new(runtime, arrivals)))
}
