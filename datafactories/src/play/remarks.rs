//! What the user is told of a capture: why it is refused, or what was done to which frames.

use std::collections::BTreeMap;

pub struct Refusal {
    pub cause: String,
    pub hint: String,
}

impl Refusal {
    pub fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { cause: cause.into(), hint: hint.into() }
    }

    /// Names the frame, by the number that Wireshark shows.
    pub fn in_frame(self, number: usize) -> Self {
        Self { cause: format!("frame {number} {}", self.cause), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    CutOff,
    Skipped,
    Padded,
    PaddedFragment,
    Timeless,
    Backwards,
    Segmented,
    Repaired,
    Malformed,
    Foreign,
}

/// For each remark, the first frame that it is true of, and how many there are.
#[derive(Default)]
pub struct Remarks(BTreeMap<Remark, (usize, usize)>);

impl Remarks {
    pub fn add(&mut self, remark: Remark, frame: usize) {
        let (first, count) = self.0.entry(remark).or_insert((frame, 0));
        (*first, *count) = (frame.min(*first), *count + 1);
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(remark, (first, count))| {
            let what = match remark {
                Remark::CutOff => "cut off by the end of the file, and left out",
                Remark::Skipped => "snapped, and left out",
                Remark::Padded => "snapped, and filled up with zeros",
                Remark::PaddedFragment => "a padded fragment, so its datagram's checksum is wrong",
                Remark::Timeless => "no time, so it takes that of its neighbour",
                Remark::Backwards => "the time goes backwards; see `backwards`",
                Remark::Segmented => "TCP over the MTU, split into segments",
                Remark::Repaired => "wrong checksum repaired, as offload leaves them",
                Remark::Malformed => "malformed IP, rewritten as far as it can be read",
                Remark::Foreign => "neither IP nor ARP, so the same in every copy",
            };
            match count - 1 {
                0 => format!("frame {first}: {what}"),
                more => format!("frame {first} and {more} more: {what}"),
            }
        })
    }
}
