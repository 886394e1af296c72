//! Keeps writes and deletes away from values that Throng did not write.
//!
//! Only a store that held data at the start is guarded. There a key is read before it is first
//! changed, and the change is sent only if the key is absent or its value is Throng's.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashSet;
use throng_contentmodels::Text;
use throng_datafactories::storage::{Layout, Op, Request};

use super::{Store, StoreOptions};
use crate::TargetError;

/// The most keys that are remembered as this run's own, and that are listed at the start.
const CLAIMED_KEYS: usize = 1_000_000;
const LISTED_KEYS: usize = 100_000;
const LISTING_TIMEOUT: Duration = Duration::from_secs(30);

/// The keys that an agent's workers have claimed for this run. An agent parses each target once, so
/// the clones that its workers open share this.
#[derive(Clone, Default)]
pub(crate) struct ClaimedKeys(Arc<Mutex<FxHashSet<Text>>>);

impl ClaimedKeys {
    fn lock(&self) -> MutexGuard<'_, FxHashSet<Text>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Guard {
    guards_writes: bool,
    guards_inserts: bool,
    guards_deletes: bool,
    /// The keys that this worker has claimed, which it need not read again.
    claimed: RefCell<FxHashSet<Text>>,
    /// A value that does not describe itself looks foreign to every worker but its writer. If the
    /// scenario writes such values, they are known by their keys: an agent's workers share their
    /// claims, and a key that the store lacked at the start is taken to be another agent's.
    claimed_by_agent: Option<ClaimedKeys>,
    keys_at_start: Option<FxHashSet<Text>>,
}

impl Guard {
    /// `None` if nothing needs guarding. Every worker calls this before any of them has written.
    pub async fn open(
        store: &impl Store,
        layout: &Layout,
        limits: StoreOptions,
        claimed_by_agent: ClaimedKeys,
    ) -> Result<Option<Self>, TargetError> {
        let guards_writes = layout.is_written_to && !layout.overwrites;
        let guards_deletes = layout.is_deleted_from && !limits.delete_any;
        let unknown = |error: TargetError| {
            TargetError::new(
                format!("cannot tell whether the store holds other data: {}", error.cause()),
                "let this user list keys, or set `overwrite: true` and the option `delete_any`",
            )
        };
        let is_empty = async {
            let answer = tokio::time::timeout(limits.connect_timeout, store.is_empty()).await;
            answer.unwrap_or_else(|_| Err(TargetError::timeout("it")))
        };
        if !(guards_writes || guards_deletes) || is_empty.await.map_err(unknown)? {
            return Ok(None);
        }
        let keys = match layout.has_unmarked_values {
            true => {
                let listing = tokio::time::timeout(LISTING_TIMEOUT, store.keys(LISTED_KEYS)).await;
                Some(listing.unwrap_or_else(|_| Err(TargetError::timeout("it"))).map_err(unknown)?)
            }
            false => None,
        };
        Ok(Some(Self {
            guards_writes,
            guards_inserts: guards_writes && store.insert_replaces(),
            guards_deletes,
            claimed: RefCell::default(),
            claimed_by_agent: layout.has_unmarked_values.then_some(claimed_by_agent),
            keys_at_start: keys.flatten().map(FxHashSet::from_iter),
        }))
    }

    /// Whether the request's key must be read before the request is sent.
    #[inline]
    pub fn applies_to(&self, request: &Request) -> bool {
        let is_guarded = match request.op {
            Op::Insert => self.guards_inserts,
            Op::Delete => self.guards_deletes,
            op => op.writes() && self.guards_writes,
        };
        is_guarded && !request.is_vouched && !self.claimed.borrow().contains(&request.key)
    }

    /// Whether a value under this key is this run's, though it does not describe itself.
    pub fn is_from_this_run(&self, key: &Text) -> bool {
        self.claimed.borrow().contains(key)
            || self.keys_at_start.as_ref().is_some_and(|keys| !keys.contains(key))
            || self.claimed_by_agent.as_ref().is_some_and(|keys| keys.lock().contains(key))
    }

    /// Notes that whatever this key holds from now on is this run's.
    pub fn claim(&self, key: &Text) {
        let mut claimed = self.claimed.borrow_mut();
        if claimed.len() < CLAIMED_KEYS && claimed.insert(key.clone()) {
            self.claimed_by_agent.iter().for_each(|keys| _ = keys.lock().insert(key.clone()));
        }
    }
}
