//! Replaces ranges of a text with the mask that hides a secret.

use std::cmp::Reverse;
use std::ops::Range;

pub const MASK: &str = "***";

/// A range of a text, and what is shown in its place.
pub type Edit = (Range<usize>, String);

pub fn is_masked(text: &str) -> bool {
    text.bytes().all(|byte| byte == b'*')
}

pub fn starred(ranges: Vec<Range<usize>>) -> Vec<Edit> {
    ranges.into_iter().map(|range| (range, MASK.into())).collect()
}

/// Applies the edits. Those that overlap are merged, and show the replacement of the first.
pub fn masked(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
    let mut result = String::new();
    let mut copied = 0;
    for (range, shown) in edits {
        if range.start >= copied {
            result += &text[copied..range.start];
            result += &shown;
        }
        copied = copied.max(range.end);
    }
    result + &text[copied..]
}
