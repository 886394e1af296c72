//! The labels whose stories the end of the run cut short, for the scorer and for their file.

use serde_json::Value;
use throng_contentmodels::Nanos;
use throng_contentmodels::units::seconds;
use throng_datafactories::{ChannelRole, Envelope};
use throng_engine::{CutShort, Plan};

/// How long a story that might never have ended had gone on. A detector has had that long to find
/// it, so its label is excused only if that is less than `within`.
pub(crate) fn open_for(label: &CutShort, end: Nanos) -> Nanos {
    if label.is_open_ended { end - label.time } else { 0 }
}

/// Each label's line as it is in `labels.jsonl`, with `open_for` in seconds, in order of time.
pub(crate) fn lines(labels: &[CutShort], plan: &Plan) -> Vec<String> {
    let mut labels = Vec::from_iter(labels);
    labels.sort();
    // Several children may have had a part in one story.
    labels.dedup_by_key(|label| &label.item);
    let is_enveloped =
        plan.channels.iter().any(|c| c.role == ChannelRole::Labels && c.is_enveloped());
    let line = |label: &CutShort| {
        let line = if is_enveloped { Envelope::open(&label.item).record } else { &label.item };
        let mut line: Value = serde_json::from_slice(line).ok()?;
        line["open_for"] = seconds(open_for(label, plan.end())).into();
        Some(line.to_string())
    };
    labels.into_iter().filter_map(line).collect()
}
