//! Records as the bodies of requests, on connections that are kept.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response};
use throng_datafactories::Format;

use super::Web;
use crate::net::tls::Tls;
use crate::options::Options;
use crate::post::{Answer, Carrier, Letter, Post, Terms, runtime};
use crate::sinks::tcp;
use crate::{BadTarget, Content, Fate, Setup, Sink, TargetError};

pub struct Settings {
    terms: Terms,
    method: Method,
    /// A batch is a JSON array, and not lines.
    as_array: bool,
    headers: HeaderMap,
    tls: Tls,
}

impl Settings {
    pub fn read(given: &[(String, String)]) -> Result<Self, BadTarget> {
        let mut options = Options::new(given);
        let terms = Terms {
            batch: options.count("batch", 1..=100_000)?.unwrap_or(1),
            linger: options.duration("linger", Duration::from_millis(10))?,
            in_flight: options.count("connections", 1..=10_000)?.unwrap_or(32),
            timeout: options.duration("timeout", Duration::from_secs(10))?,
        };
        let method =
            options.word("method", &["POST", "PUT", "PATCH"])?.parse().unwrap_or(Method::POST);
        let (as_array, mut headers) =
            (options.word("body", &["lines", "array"])? == "array", HeaderMap::new());
        for (name, value) in options.prefixed("header.") {
            let (name, value) = header(name, value.as_bytes())
                .map_err(|cause| BadTarget::new(cause, "remove that character"))?;
            headers.append(name, value);
        }
        let tls = Tls::read(&mut options);
        options.finish().map(|()| Self { terms, method, as_array, headers, tls })
    }

    pub fn suit(&self, format: Format) -> Result<(), BadTarget> {
        if self.as_array && format != Format::Json {
            Err(BadTarget::new("`body: array` is for JSON", "remove it"))
        } else if self.terms.batch > 1 && !format.is_text() {
            Err(BadTarget::new("binary records cannot be told apart in a `batch`", "remove it"))
        } else {
            Ok(())
        }
    }
}

fn header(name: &str, value: &[u8]) -> Result<(HeaderName, HeaderValue), String> {
    let parsed = name.parse().ok().zip(HeaderValue::from_bytes(value).ok());
    parsed.ok_or_else(|| format!("the header `{name}` has a character that HTTP does not allow"))
}

pub fn open(web: &Web, setup: &Setup) -> Result<Box<dyn Sink>, TargetError> {
    let mut settings = Settings::read(setup.options)?;
    tcp::probe(&web.endpoint)?;
    let Content::Messages { format, header } = setup.content else {
        return Err(TargetError::closed(web));
    };
    let kind = match format {
        Format::Json if settings.terms.batch > 1 && !settings.as_array => "application/x-ndjson",
        Format::Json => "application/json",
        Format::Csv => "text/csv; charset=utf-8",
        Format::Text => "text/plain; charset=utf-8",
        Format::Protobuf => "application/x-protobuf",
        Format::Avro | Format::Bytes => "application/octet-stream",
    };
    settings.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));
    let (terms, client) = (settings.terms, web.client(&settings.tls)?);
    let requests = Requests { web: web.clone(), client, lead: header.clone(), settings };
    Ok(Post::start(web.to_string(), terms, runtime()?, requests))
}

struct Requests {
    web: Web,
    client: Client,
    /// What begins each body: the header of CSV.
    lead: Vec<u8>,
    settings: Settings,
}

impl Requests {
    fn body(&self, letters: &[Letter]) -> Vec<u8> {
        let records = Vec::from_iter(letters.iter().map(|letter| letter.open().record));
        match (self.settings.as_array, self.settings.terms.batch) {
            (true, _) => [&b"["[..], &records.join(&b','), b"]"].concat(),
            (false, 1) => [&self.lead, records[0]].concat(),
            (false, _) => [&self.lead, &records.join(&b'\n'), &b"\n"[..]].concat(),
        }
    }

    async fn send(&self, letters: &[Letter]) -> Result<Response, TargetError> {
        let mut headers = self.settings.headers.clone();
        // A batch goes with the headers of its first record.
        for (name, value) in letters[0].open().headers() {
            let unfit = |cause| {
                TargetError::new(cause, "keep it out of the header's tree").of_kind("header")
            };
            let (name, value) = header(name, value).map_err(unfit)?;
            headers.insert(name, value);
        }
        let request = self.client.request(self.settings.method.clone(), self.web.url.clone());
        request.headers(headers).body(self.body(letters)).send().await.map_err(|error| {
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
async fn discard_body(mut response: Response) -> reqwest::Result<()> {
    while response.chunk().await?.is_some() {}
    Ok(())
}

impl Carrier for Requests {
    async fn carry(&self, letters: &[Letter]) -> Answer {
        let response = match self.send(letters).await {
            Ok(response) => response,
            Err(error) => return Answer { status: None, outcome: Err(error) },
        };
        let status = response.status();
        let refusal = |kind: String, detail: &str| {
            let cause = format!("{} answered {status}{detail}", self.web);
            Err(TargetError::new(cause, "look in its log").of_kind(kind).with(Fate::Refused))
        };
        let outcome = match discard_body(response).await {
            _ if !status.is_success() => refusal(format!("status {}", status.as_u16()), ""),
            Err(_) => refusal("body cut off".into(), ", but its body was cut off or malformed"),
            Ok(()) => Ok(()),
        };
        Answer { status: Some(status.as_u16()), outcome }
    }
}
