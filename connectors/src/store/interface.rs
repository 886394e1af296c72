//! What each store implements, and the errors that all of them give.

use std::fmt::Display;

use throng_contentmodels::Text;
use throng_datafactories::storage::{Request, Status};

use super::transfer::{Inbound, Outbound};
use crate::{Fate, TargetError};

/// The kind of error that a read gets if its key holds another type of value than the output's.
pub(crate) const WRONG_TYPE: &str = "wrong type";

/// One command at work, on the connection numbered `connection_index`.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub connection_index: usize,
    pub request: &'a Request,
}

/// `Ok`, `NotFound` or `Exists`; or an error whose [`Fate`] says whether it may have taken effect.
pub(crate) type Answer = Result<Status, TargetError>;

/// A client of one store. It tries nothing twice, since that would falsify counts and times.
pub(crate) trait Store: 'static {
    /// Gives `into` the fields that the request reads.
    async fn read(&self, call: Call<'_>, into: &mut Inbound<'_>) -> Answer;

    /// A write, an insert or an update, as the request says.
    async fn write(&self, call: Call<'_>, from: &mut Outbound<'_>) -> Answer;

    async fn delete(&self, call: Call<'_>) -> Answer;

    /// Gives `into` each record, after [`Inbound::begin`].
    async fn scan(&self, call: Call<'_>, into: &mut Inbound<'_>) -> Answer;

    /// Sends something that the store must refuse.
    async fn provoke(&self, call: Call<'_>) -> Answer;

    async fn is_empty(&self) -> Result<bool, TargetError>;

    /// All its keys, or `None` if there are more than `limit`.
    async fn keys(&self, limit: usize) -> Result<Option<Vec<Text>>, TargetError>;

    /// Whether an insert may replace some of what its key holds, as a write does.
    fn insert_replaces(&self) -> bool {
        false
    }

    /// Bytes that sort as the key does in a scan, and that no other key has. `None` if the order of
    /// scans is not known.
    fn scan_position(&self, key: &str) -> Option<Vec<u8>> {
        Some(key.into())
    }

    /// How many of its connections have ended, whether or not a command was on them.
    fn disconnections(&self) -> u64 {
        0
    }

    /// Queues a read or a write with no task of its own, if it can. A task costs more than Redis
    /// takes to answer. The reply comes by [`Store::collect`], with the same `tag`.
    fn start_pipelined(&self, _call: Call, _tag: usize, _from: &mut Outbound) -> bool {
        false
    }

    /// Waits until there may be something to collect.
    async fn responses_ready(&self) {
        std::future::pending().await
    }

    /// Gives `each` the tag of each reply that has come, and the means to read it.
    fn collect(&self, _each: impl FnMut(usize, &dyn Fn(&Request, &mut Inbound) -> Answer)) {}

    /// Drops a connection that has not answered in time.
    fn abandon(&self, _lane: usize) {}

    /// Whether it may drop any key to make room.
    fn evicts(&self) -> bool {
        false
    }
}

pub(crate) fn found(is_there: bool) -> Status {
    if is_there { Status::Ok } else { Status::NotFound }
}

/// What [`Store::keys`] gives for a listing that asked for one key more than `limit`.
pub(crate) fn unless_over(limit: usize, keys: Vec<Text>) -> Option<Vec<Text>> {
    (keys.len() <= limit).then_some(keys)
}

/// The position of a key in a store whose scans go by a hash of it, and then by the key itself.
pub(crate) fn hashed_position(hash: i64, key: &str) -> Vec<u8> {
    // With its sign bit flipped, a number's bytes sort as the number does.
    [&(hash ^ i64::MIN).to_be_bytes(), key.as_bytes()].concat()
}

/// The store has answered with an error.
pub(crate) fn refusal(cause: impl Display) -> TargetError {
    TargetError::new(format!("the store refused a command: {cause}"), "look in its log")
        .with(Fate::Refused)
}

/// The command was never sent.
pub(crate) fn unreachable(cause: impl Display) -> TargetError {
    TargetError::new(
        format!("cannot reach the store: {cause}"),
        "check its address and that it is up",
    )
}

/// The command was sent, and no answer came.
pub(crate) fn broken(cause: impl Display) -> TargetError {
    TargetError::new(format!("the store's connection broke: {cause}"), "look in its log")
        .with(Fate::Unknown)
}

/// The innermost cause, since clients wrap theirs in words that say little.
pub(crate) fn root_cause<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a dyn std::error::Error {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error)
}

/// A name in SQL or CQL. It is folded to lower case, as YCSB's unquoted ones are.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.to_lowercase().replace('"', "\"\""))
}
