//! The truth lines of live calls and chats, each held until its item has ended.
//!
//! A line is made with its item, when only the intention is known. The worker holds it here, the
//! output's driver notes how the item ended, and the line then goes on with what happened.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value};
use throng_connectors::{Fate, Response};
use throng_contentmodels::Nanos;
use throng_datafactories::{
    Batch, ChannelSpec, Envelope, Mark, Order, Payload, TargetFraming, close_envelope,
};

struct Ending {
    /// What became of a call, in the words of its `outcome`.
    outcome: &'static str,
    failure: Option<String>,
}

impl Ending {
    /// For an item that had no reply. `word` is `unsent` or `unknown`.
    fn without_reply(word: &'static str) -> Self {
        Self { outcome: word, failure: Some(word.into()) }
    }
}

/// The items of one output that have ended, until the worker takes them. Clones share the list.
#[derive(Clone, Default)]
pub struct Endings(Arc<Mutex<Vec<(Order, Ending)>>>);

impl Endings {
    fn lock(&self) -> MutexGuard<'_, Vec<(Order, Ending)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, order: Order, response: &Response) {
        let error = response.error.as_deref();
        let outcome = response.outcome.unwrap_or(match error.map(|error| error.fate) {
            Some(Fate::Unsent) => "unsent",
            Some(Fate::Unknown) => "unknown",
            _ => "failed",
        });
        let failure = error.map(|error| error.kind().to_owned());
        self.lock().push((order, Ending { outcome, failure }));
    }

    /// Notes items that were shed before they reached the driver.
    pub fn add_unsent(&self, items: &[throng_datafactories::Item]) {
        self.lock().extend(items.iter().map(|item| (item.order, Ending::without_reply("unsent"))));
    }
}

pub struct LiveTruth {
    /// The channel of the output, and that of its truth.
    pub output: usize,
    pub channel: usize,
    pub endings: Endings,
    has_outcomes: bool,
    is_enveloped: bool,
    /// A line and its item's ending may come in either order. Whichever is first waits here.
    lines: BTreeMap<Order, Vec<u8>>,
    early_endings: BTreeMap<Order, Ending>,
}

impl LiveTruth {
    /// `None` unless the channel is that of live calls or chats, and has a truth channel.
    pub fn of(output: usize, specs: &[ChannelSpec]) -> Option<Self> {
        let payload = specs[output].payload.filter(|p| matches!(p, Payload::Calls | Payload::Chat));
        let channel = specs[output].truth.as_ref()?.channel;
        Some(Self {
            output,
            channel,
            endings: Endings::default(),
            has_outcomes: payload? == Payload::Calls,
            is_enveloped: specs[channel].framing == TargetFraming::Messages,
            lines: BTreeMap::new(),
            early_endings: BTreeMap::new(),
        })
    }

    pub fn hold(&mut self, lines: &Batch) {
        self.lines.extend(lines.items.iter().map(|line| (line.order, lines.bytes_of(line).into())));
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Gives the lines of the items that have ended, or with `is_closed` all that are left. They
    /// stand at `mark` among the run's items. `start` is the scenario time at the run's beginning.
    pub fn release(&mut self, mark: Mark, start: Nanos, is_closed: bool) -> Batch {
        self.early_endings.extend(std::mem::take(&mut *self.endings.lock()));
        let ended = self.early_endings.extract_if(.., |order, _| self.lines.contains_key(order));
        let mut ended = BTreeMap::from_iter(ended);
        for order in self.lines.keys().filter(|_| is_closed) {
            ended.entry(*order).or_insert_with(|| Ending::without_reply("unknown"));
        }
        let mut batch = Batch::default();
        for (order, ending) in ended {
            let line = self.lines.remove(&order).unwrap_or_default();
            let line = self.finished(&line, ending, start.saturating_add(order.time));
            batch.add(&line, Order { time: mark.time, root: mark.root, ..Order::default() });
        }
        batch
    }

    fn finished(&self, line: &[u8], Ending { outcome, failure }: Ending, time: Nanos) -> Vec<u8> {
        let line = if self.is_enveloped { Envelope::open(line).record } else { line };
        let mut fields: Map<String, Value> = serde_json::from_slice(line).unwrap_or_default();
        // An annotation of either name comes before the built-in fact, which is null until now.
        if let Some(unknown @ Value::Null) = fields.get_mut("outcome").filter(|_| self.has_outcomes)
        {
            *unknown = outcome.into();
        }
        fields.entry("failure").or_insert(failure.into());
        let mut line = Value::Object(fields).to_string().into_bytes();
        if self.is_enveloped {
            close_envelope(line.len(), time, &mut line);
        } else {
            line.push(b'\n');
        }
        line
    }
}
