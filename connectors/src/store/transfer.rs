//! Values on their way to and from a store, with the digests that the verifier needs.

use std::cell::Cell;

use smallvec::SmallVec;
use throng_analysis::Version;
use throng_contentmodels::{Text, Value};
use throng_datafactories::storage::{
    Condition, Examination, Examiner, Layout, Op, Request, ValueSeed, ycsb_value,
};

/// A larger value is examined, but not given to the actor.
const KEPT_BYTES: usize = 16 << 20;

/// Counts the blocks that have moved. A command times out only while this stands still.
pub(crate) type Progress = Cell<u64>;

pub(crate) struct Outbound<'a> {
    request: &'a Request,
    progress: &'a Progress,
    /// Of the fields that have been made to their end.
    pub(crate) versions: SmallVec<[Version; 1]>,
}

impl<'a> Outbound<'a> {
    pub(crate) fn new(request: &'a Request, progress: &'a Progress) -> Self {
        Self { request, progress, versions: SmallVec::new() }
    }

    /// Appends the next field's value.
    #[inline]
    pub fn append(&mut self, out: &mut Vec<u8>) {
        if let Some((field, datum)) = self.request.writes().nth(self.versions.len()) {
            self.versions
                .push(Version::plain(datum.write(ValueSeed::new(&self.request.key, field), out)));
        }
    }

    #[cfg(feature = "s3")]
    pub fn next_size(&self) -> u64 {
        self.request.data.get(self.versions.len()).map_or(0, |datum| datum.size())
    }

    /// Each field's position and value.
    pub fn whole(&mut self) -> Vec<(usize, Vec<u8>)> {
        let request = self.request;
        let one = |(field, _)| {
            let mut value = Vec::new();
            self.append(&mut value);
            (field, value)
        };
        request.writes().map(one).collect()
    }

    /// The next field's value, in pieces of at least `size` bytes but for the last.
    pub fn pieces(&mut self, size: usize) -> impl Iterator<Item = Vec<u8>> {
        let next = self.request.writes().nth(self.versions.len());
        let mut rest =
            next.map(|(field, datum)| datum.pour(ValueSeed::new(&self.request.key, field)));
        std::iter::from_fn(move || {
            let (pouring, mut piece) = (rest.as_mut()?, Vec::new());
            while pouring.next(&mut piece) && piece.len() < size {
                piece.reserve_exact(size + 64 - piece.len());
            }
            self.progress.set(self.progress.get() + 1);
            if let Some(digest) = pouring.digest {
                self.versions.push(Version::plain(digest));
                rest = None;
            }
            Some(piece)
        })
    }
}

pub(crate) struct Inbound<'a> {
    request: &'a Request,
    layout: &'a Layout,
    progress: &'a Progress,
    /// Of each field that was asked for. A scan leaves them absent.
    pub(crate) versions: SmallVec<[Version; 1]>,
    /// The keys that a scan has listed so far, each with the versions of its fields.
    pub(crate) records: Vec<(Text, SmallVec<[Version; 1]>)>,
    /// A scan has stopped before the store's end, though it may have fewer records than it asked for.
    pub(crate) is_cut_short: bool,
    /// Some value is not in a form that Throng writes.
    pub(crate) has_foreign_value: bool,
    pub(crate) is_damaged: bool,
    pub(crate) bytes: u64,
    /// What the actor is given: fields, or a scan's keys.
    kept: Vec<(Text, Value)>,
}

/// One field's value, which is still coming.
pub(crate) struct Arriving {
    field: usize,
    examiner: Examiner,
    kept: Option<Vec<u8>>,
}

impl<'a> Inbound<'a> {
    pub(crate) fn new(request: &'a Request, layout: &'a Layout, progress: &'a Progress) -> Self {
        let versions = SmallVec::from_elem(Version::ABSENT, layout.selected(request.read).len());
        Self {
            request,
            layout,
            progress,
            versions,
            records: Vec::new(),
            is_cut_short: false,
            has_foreign_value: false,
            is_damaged: false,
            bytes: 0,
            kept: Vec::new(),
        }
    }

    /// Whether all that was read is in a form that Throng writes.
    pub(crate) fn is_ours(&self) -> bool {
        self.bytes > 0 && !self.has_foreign_value
    }

    /// Notes a key that a scan has listed, but that has no value.
    pub fn pass_over(&mut self, key: &str) {
        self.records.push((key.into(), self.versions.clone()));
        self.progress.set(self.progress.get() + 1);
    }

    /// Moves on to the next record of a scan.
    pub fn begin(&mut self, key: &str) {
        self.pass_over(key);
        self.kept.extend(self.request.is_bound.then(|| (key.into(), Value::Null)));
    }

    fn key(&self) -> &Text {
        self.records.last().map_or(&self.request.key, |(key, _)| key)
    }

    #[inline]
    pub fn take(&mut self, field: usize, value: &[u8]) {
        self.bytes += value.len() as u64;
        let examination = Examination::of(ValueSeed::new(self.key(), field), value);
        self.note(field, examination, Some(value).filter(|value| value.len() <= KEPT_BYTES));
    }

    /// A field that the layout does not have is not judged, but may show whose the record is.
    pub fn take_named(&mut self, name: &[u8], value: &[u8]) {
        if let Some(field) = self.layout.fields.iter().position(|field| field.as_bytes() == name) {
            self.take(field, value);
        } else {
            let examination = Examination::of(ValueSeed::new(self.key(), 0), value);
            self.has_foreign_value |= examination.condition == Condition::Plain;
        }
    }

    pub fn open(&self, field: usize) -> Arriving {
        let kept = (self.request.is_bound || self.layout.ycsb_values.is_some()).then(Vec::new);
        Arriving { field, examiner: Examiner::new(ValueSeed::new(self.key(), field)), kept }
    }

    pub fn feed(&mut self, value: &mut Arriving, piece: &[u8]) {
        self.bytes += piece.len() as u64;
        self.progress.set(self.progress.get() + 1);
        value.examiner.feed(piece);
        value.kept.take_if(|kept| kept.len() + piece.len() > KEPT_BYTES);
        value.kept.iter_mut().for_each(|kept| kept.extend_from_slice(piece));
    }

    pub fn close(&mut self, value: Arriving) {
        self.note(value.field, value.examiner.finish(), value.kept.as_deref());
    }

    #[inline]
    fn note(
        &mut self,
        field: usize,
        Examination { digest, condition }: Examination,
        value: Option<&[u8]>,
    ) {
        let name = || self.layout.fields.get(field).cloned().unwrap_or_default();
        let is_ycsb_value = (self.layout.ycsb_values.zip(value))
            .map(|(length, value)| value == ycsb_value(self.key(), &name(), length).as_bytes());
        self.has_foreign_value |= condition == Condition::Plain && is_ycsb_value != Some(true);
        let version = match condition {
            _ if is_ycsb_value == Some(false) => Version::damaged(digest),
            _ if is_ycsb_value == Some(true) => Version::sound(digest),
            Condition::Sound => Version::sound(digest),
            Condition::Plain => Version::plain(digest),
            Condition::Damaged => Version::damaged(digest),
        };
        self.is_damaged |= version.is_damaged();
        let versions = self.records.last_mut().map_or(&mut self.versions, |(_, versions)| versions);
        let position = field.checked_sub(self.request.read.unwrap_or(0).into());
        let Some(slot) = position.and_then(|at| versions.get_mut(at)) else { return };
        *slot = version;
        if let Some(value) = value.filter(|_| self.request.is_bound && self.records.is_empty()) {
            let is_text = self.layout.holds_text || !self.layout.fields.is_empty();
            let text = str::from_utf8(value).ok().filter(|_| is_text);
            self.kept.push((name(), text.map_or_else(|| Value::Bytes(value.into()), Value::text)));
        }
    }

    /// What the actor is given as the reply's `value`.
    pub(crate) fn into_value(mut self) -> Value {
        match self.request.op {
            _ if !self.request.is_bound => Value::Null,
            Op::Scan => {
                Value::list(self.kept.into_iter().map(|(key, _)| Value::Text(key)).collect())
            }
            _ if self.layout.fields.is_empty() || self.kept.is_empty() => {
                self.kept.pop().unwrap_or_default().1
            }
            _ => Value::record(self.kept),
        }
    }
}
