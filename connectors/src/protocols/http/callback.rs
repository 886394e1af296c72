//! The HTTP server to which a pipeline posts its results.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use tokio_stream::StreamExt;

use super::Web;
use super::auth::BearerAuth;
use crate::error::{BadTarget, TargetError};
use crate::options::Options;
use crate::runtime::runtime;
use crate::source::inbox::{Inbox, InboxSender};
use crate::source::{MAX_MESSAGE_BYTES, Message, POLL_TIMEOUT, Progress, Source};

#[derive(Clone)]
pub struct CallbackOptions {
    path: String,
    auth: BearerAuth,
}

/// Why a request's results were not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
enum Refusal {
    #[error("the body was cut off or does not decompress")]
    BrokenBody,
    #[error("the token is missing or wrong")]
    WrongToken,
    #[error("it has an `Origin` header, as a web page's request does")]
    FromBrowser,
    #[error("the path is not the observer's")]
    WrongPath,
    #[error("the method is neither POST nor PUT")]
    WrongMethod,
    #[error("the body is over 64 MiB")]
    TooLarge,
    #[error("the `Content-Encoding` is neither gzip nor deflate")]
    UnknownEncoding,
}

impl Refusal {
    fn status(self) -> StatusCode {
        match self {
            Self::BrokenBody => StatusCode::BAD_REQUEST,
            Self::WrongToken => StatusCode::UNAUTHORIZED,
            Self::FromBrowser => StatusCode::FORBIDDEN,
            Self::WrongPath => StatusCode::NOT_FOUND,
            Self::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::UnknownEncoding => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        }
    }
}

type RefusalCounts = Arc<Mutex<BTreeMap<Refusal, u64>>>;

impl CallbackOptions {
    pub fn read(web: &Web, given: &[(String, String)]) -> Result<Self, BadTarget> {
        let mut options = Options::new(given);
        let auth = BearerAuth::new(options.text("token"));
        let is_loopback = crate::net::endpoint::is_loopback(web.url.host_str().unwrap_or_default());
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
        } else if !(options.flag("insecure")? || is_loopback) {
            let hint =
                "add `options: {insecure: true}`, and perhaps a `token` that callers must show";
            return Err(BadTarget::new(
                format!("{web} would listen beyond this machine, without TLS"),
                hint,
            ));
        }
        options.finish().map(|()| Self { path: web.url.path().into(), auth })
    }

    /// Gives the decompressed body of a request that is meant for this observer.
    async fn accept(&self, request: Request) -> Result<Bytes, Refusal> {
        // A web page could otherwise reach the loopback through its visitor's browser.
        if request.headers().contains_key(header::ORIGIN) {
            return Err(Refusal::FromBrowser);
        } else if !self.auth.admits(request.headers()) {
            return Err(Refusal::WrongToken);
        } else if request.uri().path() != self.path {
            return Err(Refusal::WrongPath);
        } else if ![Method::POST, Method::PUT].contains(request.method()) {
            return Err(Refusal::WrongMethod);
        }
        let encoding = request.headers().get(header::CONTENT_ENCODING);
        let encoding = encoding.map(|name| name.as_bytes().to_ascii_lowercase());
        let mut chunks = request.into_body().into_data_stream();
        let mut body = Vec::new();
        while let Some(chunk) = chunks.next().await {
            body.extend_from_slice(&chunk.map_err(|_| Refusal::BrokenBody)?);
            if body.len() > MAX_MESSAGE_BYTES {
                return Err(Refusal::TooLarge);
            }
        }
        let decompressing = match encoding.as_deref() {
            None | Some(b"identity") => return Ok(body.into()),
            Some(b"gzip" | b"x-gzip") => {
                tokio::task::spawn_blocking(move || decompress(MultiGzDecoder::new(&body[..])))
            }
            Some(b"deflate") => {
                tokio::task::spawn_blocking(move || decompress(ZlibDecoder::new(&body[..])))
            }
            Some(_) => return Err(Refusal::UnknownEncoding),
        };
        decompressing.await.unwrap_or(Err(Refusal::BrokenBody))
    }
}

fn decompress(decoder: impl Read) -> Result<Bytes, Refusal> {
    let mut body = Vec::new();
    match decoder.take(MAX_MESSAGE_BYTES as u64 + 1).read_to_end(&mut body) {
        Ok(length) if length > MAX_MESSAGE_BYTES => Err(Refusal::TooLarge),
        Ok(_) => Ok(body.into()),
        Err(_) => Err(Refusal::BrokenBody),
    }
}

async fn answer(
    request: Request,
    options: CallbackOptions,
    inbox: InboxSender,
    refusals: RefusalCounts,
) -> StatusCode {
    // A health check or a browser's GET carries no results, so refusing it loses none.
    let may_carry_results = !request.method().is_safe();
    match options.accept(request).await {
        Ok(body) => match inbox.message(body).await {
            true => StatusCode::NO_CONTENT,
            false => StatusCode::GONE,
        },
        Err(refusal) => {
            if may_carry_results {
                let mut counts = refusals.lock().unwrap_or_else(PoisonError::into_inner);
                *counts.entry(refusal).or_default() += 1;
            }
            refusal.status()
        }
    }
}

pub fn open(web: &Web, options: CallbackOptions) -> Result<Box<dyn Source>, TargetError> {
    let runtime = runtime()?;
    let addresses = web.endpoint.resolve()?;
    let listener =
        runtime.block_on(tokio::net::TcpListener::bind(&addresses[..])).map_err(|error| {
            TargetError::new(
                format!("cannot listen on {web}: {error}"),
                "give the observer a free port of this machine",
            )
        })?;
    let refusals = RefusalCounts::default();
    let counts = refusals.clone();
    let inbox = Inbox::start(runtime, |inbox| async move {
        let sender = inbox.clone();
        let handler = move |request: Request| answer(request, options, sender, counts);
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        // The server shares this thread, so it is listening whenever this loop runs.
        loop {
            inbox.caught_up().await;
            tokio::time::sleep(POLL_TIMEOUT).await;
        }
    });
    Ok(Box::new(Callback { inbox, refusals }))
}

struct Callback {
    inbox: Inbox,
    refusals: RefusalCounts,
}

impl Source for Callback {
    fn poll(&mut self, visit: &mut dyn FnMut(Message)) -> Result<(), TargetError> {
        self.inbox.poll(visit)
    }

    fn progress(&self) -> Progress {
        self.inbox.progress()
    }

    fn unread(&self) -> Option<TargetError> {
        let counts = self.refusals.lock().unwrap_or_else(PoisonError::into_inner);
        let kinds = Vec::from_iter(counts.iter().map(|(refusal, count)| {
            format!("{count} with {} ({refusal})", refusal.status().as_u16())
        }));
        (!kinds.is_empty()).then(|| {
            let total: u64 = counts.values().sum();
            TargetError::new(
                format!("it refused {total} request(s): {}", kinds.join(", ")),
                "check what the pipeline posts against the observer's `from` and `token`",
            )
        })
    }
}
