//! A store's answer in the driver's terms: whether it counts as sent, and under which names.

use std::sync::Arc;

use throng_contentmodels::Value;
use throng_datafactories::storage::{Op, Request, Status};

use super::interface::Answer;
use crate::error::{Fate, TargetError};
use crate::request::{Operation, Response};

/// The timers of a store that thresholds may name.
pub(crate) const TIMERS: [&str; 10] = {
    let [a, b, c, d, e, f, g, h] = Op::NAMES;
    [a, b, c, d, e, f, g, h, "hot", "cold"]
};

macro_rules! operations {
    ($($name:literal),*) => {
        [$(Operation {
            name: $name,
            service_timer: concat!($name, "_service"),
            failure_timer: concat!($name, "_failed"),
        }),*]
    };
}

/// In the order of [`Op::ALL`].
static OPERATIONS: [Operation; Op::ALL.len()] = operations!(
    "write",
    "insert",
    "read",
    "update",
    "delete",
    "scan",
    "read_modify_write",
    "invalid"
);

#[inline]
pub(super) fn status_of(answer: &Answer) -> Status {
    match answer {
        Ok(status) => *status,
        Err(error) if error.fate == Fate::Refused => Status::Refused,
        Err(error) if error.fate == Fate::Unsent => Status::Unsent,
        Err(error) if error.is_timeout() => Status::Timeout,
        Err(_) => Status::Error,
    }
}

/// `value` is what was read, and `bytes` is the size of all that was read and written.
#[inline]
pub(super) fn response(request: &Request, answer: Answer, bytes: u64, value: Value) -> Response {
    let status = status_of(&answer);
    let error = (!request.expected.has(status)).then(|| {
        Arc::new(answer.err().unwrap_or_else(|| unexpected(request, status)).of_kind(status.name()))
    });
    Response {
        error,
        bytes: Some(bytes),
        value: request.reply(status, value),
        operation: Some(&OPERATIONS[request.op as usize]),
        outcome: Some(status.name()),
        timer: request.is_hot.map(|is_hot| if is_hot { "hot" } else { "cold" }),
        ..Response::default()
    }
}

/// The error for an answer that is sound, but that the action did not expect.
#[cold]
fn unexpected(Request { op, key, .. }: &Request, status: Status) -> TargetError {
    match (status, op) {
        (Status::Foreign, Op::Delete) => TargetError::new(
            format!("`{key}` was not deleted, as its value is not known to be Throng's"),
            "delete by a write's token, or set the option `delete_any`",
        ),
        (Status::Foreign, _) => TargetError::new(
            format!(
                "`{key}` was not written, as the value that it holds is not known to be Throng's"
            ),
            "use other keys, or give the output `overwrite: true`",
        ),
        _ => TargetError::new(
            format!(
                "the `{}` of `{key}` gave `{}`, which it did not `expect`",
                op.name(),
                status.name()
            ),
            "if that answer is right, add it to the action's `expect`",
        )
        .with(Fate::Refused),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operation_is_counted_under_its_own_name() {
        assert_eq!(OPERATIONS.each_ref().map(|operation| operation.name), Op::ALL.map(Op::name));
    }
}
