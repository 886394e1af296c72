//! The ways in which a live chat fails, each under a name of its own.

use std::io::{self, ErrorKind};
use std::time::Duration;

use throng_contentmodels::units;
use throng_datafactories::live_chat::{Op, Request};

use crate::{Fate, TargetError};

fn named(kind: &'static str, detail: String, remedy: &str) -> TargetError {
    TargetError::new(format!("{kind}: {detail}"), remedy).of_kind(kind)
}

pub fn unreachable(user: &str, error: &io::Error) -> TargetError {
    let remedy = match error.kind() {
        ErrorKind::ConnectionRefused => "check that the server is still running",
        _ => "each user needs a socket, so check `ulimit -n` as well as the server",
    };
    named("no connection", format!("`{user}` cannot reach the server: {error}"), remedy)
}

pub fn login_refused(user: &str, reason: &str) -> TargetError {
    let detail = format!("the server turned `{user}` away: {reason}");
    named("login refused", detail, "check the name, and `password` and `domain` under `options`")
        .with(Fate::Refused)
}

/// The server may have acted on what was under way, so its fate is unknown.
pub fn connection_lost(user: &str, reason: &str) -> TargetError {
    named("connection lost", format!("the server dropped `{user}`: {reason}"), "look in its log")
        .with(Fate::Unknown)
}

pub fn refused(request: &Request, reason: &str) -> TargetError {
    let kind = if request.op == Op::Join { "join refused" } else { "message refused" };
    let detail = format!("`{}` to `{}`: {reason}", request.user, request.target);
    named(kind, detail, "check what the server lets its users do").with(Fate::Refused)
}

/// The server may still act on the request, so its fate is unknown.
pub fn timed_out(request: &Request, timeout: Duration) -> TargetError {
    let (Request { op, user, target, .. }, time) =
        (request, units::show(timeout.as_nanos() as i64));
    let remedy = "look in the server's log, or raise `timeout` under `options`";
    if matches!(op, Op::Login | Op::Join | Op::Logout) {
        let detail =
            format!("the {} {} of `{user}` took over {time}", request.protocol.name(), op.name());
        return named("no answer", detail, remedy).with(Fate::Unknown);
    }
    named("message lost", format!("one from `{user}` did not reach `{target}` in {time}"), remedy)
        .with(Fate::Unknown)
}

pub fn never_logged_in(request: &Request) -> TargetError {
    let detail = format!("a login that `{}` depends on was left unsent", request.user);
    named("not logged in", detail, "lower the rate")
}
