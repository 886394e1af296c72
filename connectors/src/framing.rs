//! How items are laid out in a byte stream: records as they are, frames as a pcap capture.

use crate::{Content, Item, SinkError};

const PCAP_NANOSECOND_MAGIC: u32 = 0xa1b2_3c4d;
const PCAP_VERSION: [u16; 2] = [2, 4];
const LINKTYPE_ETHERNET: u32 = 1;
/// libpcap and Wireshark take a longer Ethernet frame as a sign of a corrupt file.
const MAX_FRAME_BYTES: usize = 262_144;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(crate) enum Framing {
    Plain,
    Pcap,
}

/// Why a capture cannot hold a frame.
#[derive(Clone, Copy)]
pub(crate) enum Unfit {
    Time,
    Size,
}

impl Framing {
    /// The framing for `content`, and the bytes that start its stream.
    pub(crate) fn with_header(content: &Content) -> (Self, Vec<u8>) {
        match content {
            Content::Records { header } => (Self::Plain, header.clone()),
            Content::Frames => (Self::Pcap, pcap_file_header()),
        }
    }

    /// Leaves `out` as it was if the item does not fit.
    #[inline]
    pub(crate) fn append(self, item: &Item, out: &mut Vec<u8>) -> Result<(), Unfit> {
        if let Self::Pcap = self {
            out.extend_from_slice(pcap_frame_header(item)?.as_flattened());
        }
        out.extend_from_slice(item.bytes);
        Ok(())
    }
}

fn pcap_file_header() -> Vec<u8> {
    let mut header = PCAP_NANOSECOND_MAGIC.to_le_bytes().to_vec();
    header.extend(PCAP_VERSION.into_iter().flat_map(u16::to_le_bytes));
    header.extend([0; 8]); // Time zone and accuracy, which readers ignore.
    header.extend((MAX_FRAME_BYTES as u32).to_le_bytes());
    header.extend(LINKTYPE_ETHERNET.to_le_bytes());
    header
}

fn pcap_frame_header(item: &Item) -> Result<[[u8; 4]; 4], Unfit> {
    let seconds = u32::try_from(item.time.div_euclid(NANOS_PER_SECOND)).map_err(|_| Unfit::Time)?;
    let nanos = item.time.rem_euclid(NANOS_PER_SECOND) as u32;
    if item.bytes.len() > MAX_FRAME_BYTES {
        return Err(Unfit::Size);
    }
    let length = item.bytes.len() as u32;
    Ok([seconds, nanos, length, length].map(u32::to_le_bytes))
}

impl From<Unfit> for SinkError {
    fn from(unfit: Unfit) -> Self {
        match unfit {
            Unfit::Time => Self::new(
                "pcap cannot hold a time before 1970 or after February 2106",
                "choose a `start` that keeps the run between them",
            ),
            Unfit::Size => Self::new(
                format!("pcap cannot hold a frame of more than {MAX_FRAME_BYTES} bytes"),
                "send smaller frames",
            ),
        }
    }
}
