//! Which records NATS can carry, and how one is published.

use std::io::Write;

use async_nats::{HeaderName, HeaderValue};
use throng_datafactories::Envelope;

use super::connection::target_error;
use crate::error::TargetError;
use crate::net::address::Broker;

const HEADER_VERSION: &str = "NATS/1.0\r\n";

pub fn parse_header(name: &str, value: &[u8]) -> Option<(HeaderName, HeaderValue)> {
    name.parse().ok().zip(str::from_utf8(value).ok()?.parse().ok())
}

/// The size of the block of headers, or zero if there are none.
fn header_bytes(envelope: &Envelope) -> usize {
    match envelope.headers().map(|(name, value)| name.len() + value.len() + ": \r\n".len()).sum() {
        0usize => 0,
        lines => HEADER_VERSION.len() + lines + "\r\n".len(),
    }
}

/// Refuses a record for which the server would close the connection, and so lose others with it.
pub fn check(broker: &Broker, envelope: &Envelope, max_payload: usize) -> Result<(), TargetError> {
    if let Some((name, _)) =
        envelope.headers().find(|(name, value)| parse_header(name, value).is_none())
    {
        let cause = format!("the header `{name}` is not one line of text");
        return Err(target_error(broker, cause).of_kind("header"));
    }
    if header_bytes(envelope) + envelope.record.len() > max_payload {
        let cause = "a record with its headers is larger than the server's `max_payload`";
        return Err(target_error(broker, cause).of_kind("too large"));
    }
    Ok(())
}

/// Appends the PUB or HPUB operation for a record that has passed [`check`].
pub fn write_publish(subject: &str, envelope: &Envelope, out: &mut Vec<u8>) {
    let headers = header_bytes(envelope);
    let total = headers + envelope.record.len();
    // Writing to a vector cannot fail.
    if headers == 0 {
        let _ = write!(out, "PUB {subject} {total}\r\n");
    } else {
        let _ = write!(out, "HPUB {subject} {headers} {total}\r\n{HEADER_VERSION}");
        for (name, value) in envelope.headers() {
            for part in [name.as_bytes(), b": ", value, b"\r\n"] {
                out.extend_from_slice(part);
            }
        }
        out.extend_from_slice(b"\r\n");
    }
    out.extend_from_slice(envelope.record);
    out.extend_from_slice(b"\r\n");
}
