//! The annotations that a call writes to its truth channel, in a line for each stream or in one for
//! the whole call.

use throng_contentmodels::{Compiler, Note, Problem, Syntax, Value};

use super::params::CallParams;

/// The first [`OF_A_STREAM`] differ between the parties.
const NAMES: [&str; 6] = ["speaker", "role", "audio", "call", "codec", "outcome"];
const OF_A_STREAM: usize = 3;

/// The numbers of the annotations that every call has.
pub struct BuiltInFields([u32; NAMES.len()]);

pub struct Facts {
    /// The annotations of each party's stream, including the call's. The first note of a field
    /// wins.
    pub notes: [Vec<Note>; 2],
    /// Whether any wanted field differs between the parties, so that each stream needs its own
    /// line.
    pub by_stream: bool,
}

impl BuiltInFields {
    pub fn declare(compiler: &mut Compiler, place: &Syntax) -> Result<Self, Problem> {
        compiler.built_in_annotations(NAMES, place).map(Self)
    }

    /// A party's annotations come before the call's, and those before the built-in ones. The
    /// `outcome` of a live call is not known yet, and is null until the agent fills it in.
    pub fn facts(&self, params: &CallParams, call_id: &str, is_live: bool, wanted: u128) -> Facts {
        let is_used = |field: &u32| {
            wanted >> field & 1 == 1 && params.notes.iter().all(|note| note.field != *field)
        };
        let notes = [0, 1].map(|number| {
            let side = &params.sides[number];
            let values = [
                Value::Text(side.user.clone()),
                Value::text(["caller", "callee"][number]),
                side.recording.clone().map_or(Value::Null, Value::Text),
                Value::text(call_id),
                Value::text(params.codec.name()),
                if is_live { Value::Null } else { Value::text(params.timing.outcome.name()) },
            ];
            let built_in = self.0.into_iter().zip(values).filter(|(field, _)| is_used(field));
            let built_in = built_in.map(|(field, value)| Note { field, depth: 0, value });
            side.notes.iter().chain(&params.notes).cloned().chain(built_in).collect()
        });
        let by_stream = self.0[..OF_A_STREAM].iter().any(is_used)
            || params.sides.iter().any(|side| !side.notes.is_empty());
        Facts { notes, by_stream }
    }
}
