//! The timers of a transition with `per`: one for each token, or each tuple of tokens.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};
use throng_contentmodels::Nanos;

use crate::NEVER;
use crate::binding::{Search, Serials};

#[derive(Clone, Default)]
pub(crate) struct TokenTimers {
    running: FxHashMap<Serials, Nanos>,
    /// The timers by deadline. It may still hold timers that were cancelled, or whose tokens are
    /// gone.
    queue: BinaryHeap<Reverse<(Nanos, Serials)>>,
    /// A serial number for each arc. Tuples whose tokens are all older than these have been
    /// checked. It is empty if none has.
    seen: Serials,
    /// The tuple that last fired, which draws again if its tokens were only read.
    fired: Option<Serials>,
    /// The queue's length after it was last swept.
    swept: usize,
}

impl TokenTimers {
    pub fn clear(&mut self) {
        if !self.seen.is_empty() {
            *self = Self::default();
        }
    }

    /// Makes the next refresh check every tuple, because the guard may now give other answers for
    /// the same tokens.
    pub fn recheck_all(&mut self) {
        self.seen.fill(0);
    }

    /// Starts and forgets timers to match the marking, and gives the earliest deadline.
    pub fn refresh(
        &mut self,
        search: &mut Search,
        mut deadline: impl FnMut(&mut Search) -> Nanos,
    ) -> Nanos {
        let per = &search.rule.per[..];
        let own = per.iter().filter_map(|bind| search.rule.binds[*bind].slot);
        let own = own.filter(|slot| *slot < 63).fold(0, |slots, slot| slots | 1u64 << slot);
        // If the guard reads no other token, the counts have shown that the other arcs are served.
        let alone = search.guard.is_none_or(|guard| guard.effects.locals & !own == 0);
        if !alone {
            self.recheck_all();
        }
        let mut still = self.seen.iter().all(|mark| *mark == 0).then(FxHashSet::default);
        let mut consider = |search: &mut Search| {
            if if alone { search.passes() } else { search.completes() } {
                let tuple = search.serials(per.iter().copied());
                still.as_mut().map(|still| still.insert(tuple.clone()));
                self.running.entry(tuple).or_insert_with_key(|tuple| {
                    let due = deadline(search);
                    self.queue.push(Reverse((due, tuple.clone())));
                    due
                });
            }
            false
        };
        if let Some(tuple) = self.fired.take() {
            if bind_tuple(search, &tuple) {
                consider(search);
            }
            search.release(per);
        }
        search.walk_new(per, &self.seen, &mut consider);
        self.seen = search.marks();
        if let Some(still) = still {
            self.running.retain(|tuple, _| still.contains(tuple));
        }
        self.earliest(search)
    }

    fn earliest(&mut self, search: &Search) -> Nanos {
        let running = &mut self.running;
        let mut live = |Reverse((due, tuple)): &Reverse<(Nanos, Serials)>| {
            let places = search.rule.per.iter().map(|bind| search.rule.binds[*bind].place);
            if places.zip(tuple).any(|(place, serial)| search.bags[place].find(*serial).is_none()) {
                running.remove(tuple);
            }
            running.get(tuple) == Some(due)
        };
        if self.queue.len() > 2 * self.swept + 64 {
            self.queue.retain(&mut live);
            self.swept = self.queue.len();
        }
        while self.queue.peek().is_some_and(|first| !live(first)) {
            self.queue.pop();
        }
        self.queue.peek().map_or(NEVER, |Reverse((due, _))| *due)
    }

    /// Ends the earliest timer, and binds its tokens.
    pub fn fire(&mut self, search: &mut Search) -> bool {
        let Some(Reverse((_, tuple))) = self.queue.pop() else { return false };
        self.running.remove(&tuple);
        bind_tuple(search, self.fired.insert(tuple))
    }
}

fn bind_tuple(search: &mut Search, tuple: &[u64]) -> bool {
    let rule = search.rule;
    let bags = search.bags;
    rule.per.iter().zip(tuple).all(|(&bind, serial)| {
        bags[rule.binds[bind].place].find(*serial).is_some_and(|at| search.bind(bind, at))
    })
}
