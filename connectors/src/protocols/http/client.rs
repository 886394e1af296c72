//! Records as the bodies of requests, on connections that are kept.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use throng_datafactories::Format;

use super::url::Web;
use crate::driver::Slot;
use crate::net::tls::Tls;
use crate::options::Options;
use crate::{
    BadTarget, Client, ClientSetup, Content, Driver, Fate, Limits, Request, Response, TargetError,
};

pub struct HttpOptions {
    limits: Limits,
    method: Method,
    /// A batch is a JSON array, and not lines.
    as_array: bool,
    headers: HeaderMap,
    tls: Tls,
}

impl HttpOptions {
    pub fn read(given: &[(String, String)]) -> Result<Self, BadTarget> {
        let mut options = Options::new(given);
        let connections = options.count("connections", 1..=10_000)?.unwrap_or(32);
        let timeout = options.duration("timeout", Duration::from_secs(10))?;
        let limits = Limits {
            batch: options.count("batch", 1..=100_000)?.unwrap_or(1),
            linger: options.duration("linger", Duration::from_millis(10))?,
            ..Limits::new(connections, timeout)
        };
        let method =
            options.word("method", &["POST", "PUT", "PATCH"])?.parse().unwrap_or(Method::POST);
        let (as_array, mut headers) =
            (options.word("body", &["lines", "array"])? == "array", HeaderMap::new());
        for (name, value) in options.prefixed("header.") {
            let (name, value) = header(name, value.as_bytes())
                .map_err(|cause| BadTarget::new(cause.to_string(), "remove that character"))?;
            headers.append(name, value);
        }
        let tls = Tls::read(&mut options);
        options.finish().map(|()| Self { limits, method, as_array, headers, tls })
    }

    pub fn suit(&self, format: Format) -> Result<(), BadTarget> {
        if self.as_array && format != Format::Json {
            Err(BadTarget::new("`body: array` is for JSON", "remove it"))
        } else if self.limits.batch > 1 && !format.is_text() {
            Err(BadTarget::new("binary records cannot be told apart in a `batch`", "remove it"))
        } else {
            Ok(())
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the header `{0}` has a character that HTTP does not allow")]
struct InvalidHeader(String);

fn header(name: &str, value: &[u8]) -> Result<(HeaderName, HeaderValue), InvalidHeader> {
    let parsed = name.parse().ok().zip(HeaderValue::from_bytes(value).ok());
    parsed.ok_or_else(|| InvalidHeader(name.into()))
}

pub fn connect(web: &Web, setup: &ClientSetup) -> Result<Driver, TargetError> {
    let mut settings = HttpOptions::read(setup.options)?;
    crate::sinks::tcp::probe(&web.endpoint)?;
    let Content::Messages { format, header } = setup.content else {
        return Err(TargetError::closed(web));
    };
    let kind = match format {
        Format::Json if settings.limits.batch > 1 && !settings.as_array => "application/x-ndjson",
        Format::Json => "application/json",
        Format::Csv => "text/csv; charset=utf-8",
        Format::Text => "text/plain; charset=utf-8",
        Format::Protobuf => "application/x-protobuf",
        Format::Avro | Format::Bytes => "application/octet-stream",
    };
    settings.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));
    let pool = web.client(&settings.tls)?;
    let client = HttpClient { web: web.clone(), pool, lead: header.clone(), settings };
    Driver::connect(web.to_string(), |_| async { Ok(client) })
}

struct HttpClient {
    web: Web,
    pool: reqwest::Client,
    /// What begins each body: the header of CSV.
    lead: Vec<u8>,
    settings: HttpOptions,
}

impl HttpClient {
    fn body(&self, records: &[Request]) -> Vec<u8> {
        let records = Vec::from_iter(records.iter().map(|record| record.envelope().record));
        match (self.settings.as_array, self.settings.limits.batch) {
            (true, _) => [&b"["[..], &records.join(&b','), b"]"].concat(),
            (false, 1) => [&self.lead, records[0]].concat(),
            (false, _) => [&self.lead, &records.join(&b'\n'), &b"\n"[..]].concat(),
        }
    }

    async fn request(&self, records: &[Request]) -> Result<reqwest::Response, TargetError> {
        let mut headers = self.settings.headers.clone();
        // A batch goes with the headers of its first record.
        for (name, value) in records[0].envelope().headers() {
            let unfit = |cause: InvalidHeader| {
                TargetError::new(cause.to_string(), "keep it out of the header's tree")
                    .of_kind("header")
            };
            let (name, value) = header(name, value).map_err(unfit)?;
            headers.insert(name, value);
        }
        let request = self.pool.request(self.settings.method.clone(), self.web.url.clone());
        request.headers(headers).body(self.body(records)).send().await.map_err(|error| {
            let (kind, fate) = if error.is_connect() {
                ("connect", Fate::Failed)
            } else {
                ("connection lost", Fate::Unknown)
            };
            self.web.broken(&error).of_kind(kind).with(fate)
        })
    }
}

/// Reads a body to its end. Only then is the answer whole, and the connection fit for another.
async fn discard_body(mut response: reqwest::Response) -> reqwest::Result<()> {
    while response.chunk().await?.is_some() {}
    Ok(())
}

impl Client for HttpClient {
    fn limits(&self) -> Limits {
        self.settings.limits
    }

    async fn send(&self, _: Slot, records: &[Request]) -> Response {
        let response = match self.request(records).await {
            Ok(response) => response,
            Err(error) => return Response::failed(error),
        };
        let status = response.status();
        let failure = |fate, kind: String, detail: &str| {
            let cause = format!("{} answered {status}{detail}", self.web);
            Err(TargetError::new(cause, "look in its log").of_kind(kind).with(fate))
        };
        let kind = || format!("status {}", status.as_u16());
        let result = match discard_body(response).await {
            // A gateway has given up waiting, and the service behind it may still act.
            _ if status == StatusCode::GATEWAY_TIMEOUT => failure(Fate::Unknown, kind(), ""),
            _ if !status.is_success() => failure(Fate::Refused, kind(), ""),
            Err(_) => failure(
                Fate::Refused,
                "body cut off".into(),
                ", but its body was cut off or malformed",
            ),
            Ok(()) => Ok(()),
        };
        Response {
            status_code: Some(status.as_u16()),
            // A gateway also says 502 if the service took the request and then broke off.
            may_have_arrived: status.is_success() || status == StatusCode::BAD_GATEWAY,
            ..result.into()
        }
    }
}
