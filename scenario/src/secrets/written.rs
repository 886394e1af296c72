//! The places where one source file spells out a secret, and that file with them masked.

use std::collections::BTreeMap;
use std::ops::Range;

use throng_contentmodels::{Form, Span, Syntax};

use super::mask::{MASK, masked};

#[derive(Default)]
pub struct SecretPositions {
    /// Each scalar with the secret ranges of its text.
    pub scalars: BTreeMap<Span, (Syntax, Vec<Range<usize>>)>,
    /// The secret ranges of a file that is not valid YAML, and so has no scalars.
    pub unparsed: Vec<Range<usize>>,
}

fn bytes_of(span: Span) -> Range<usize> {
    span.start as usize..span.end as usize
}

impl SecretPositions {
    /// The secret ranges of the file. A scalar that has escapes or several lines counts whole.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        let in_scalars = self.scalars.values().flat_map(|(scalar, ranges)| {
            ranges.iter().map(|range| bytes_of(scalar.span_of(range.clone())))
        });
        in_scalars.chain(self.unparsed.iter().cloned()).collect()
    }

    /// The file with `***` for each secret. It stays YAML, and every line keeps its number.
    pub fn masked(&self, file: &str) -> String {
        let mut edits = Vec::from_iter(self.unparsed.iter().map(|at| (at.clone(), MASK.into())));
        for (scalar, ranges) in self.scalars.values() {
            let Form::Scalar { text, plain, offset } = &scalar.form else { continue };
            let shown = masked(text, ranges.iter().map(|at| (at.clone(), MASK.into())).collect());
            // YAML takes an unquoted `*` at the beginning for an alias.
            let (place, mut shown) = if offset.is_some() && !(*plain && shown.starts_with('*')) {
                (bytes_of(scalar.span_of(0..text.len())), shown)
            } else {
                let place = bytes_of(scalar.span);
                let written = file[place.clone()].trim_end();
                // An anchor stays, since aliases refer to it.
                let anchor = written.find(' ').filter(|_| written.starts_with('&'));
                (
                    place.start + anchor.map_or(0, |end| end + 1)..place.start + written.len(),
                    serde_json::Value::from(shown).to_string(),
                )
            };
            let lines = file[place.clone()].matches('\n').count();
            shown += &"\n".repeat(lines.saturating_sub(shown.matches('\n').count()));
            edits.push((place, shown));
        }
        masked(file, edits)
    }
}
