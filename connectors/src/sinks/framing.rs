//! How items are laid out in a byte stream: records as they are, frames as a capture.

use std::path::Path;

use crate::{Content, Item, TargetError};

const PCAP_NANOSECOND_MAGIC: u32 = 0xa1b2_3c4d;
const PCAP_VERSION: [u16; 2] = [2, 4];
const LINKTYPE_ETHERNET: u32 = 1;
/// libpcap and Wireshark take a longer Ethernet frame as a sign of a corrupt file.
const MAX_FRAME_BYTES: usize = 262_144;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

const SECTION_BLOCK: u32 = 0x0a0d_0d0a;
const INTERFACE_BLOCK: u32 = 1;
const ENHANCED_PACKET_BLOCK: u32 = 6;
const BYTE_ORDER_MAGIC: u32 = 0x1a2b_3c4d;
const OPTION_TIME_RESOLUTION: u32 = 9;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Framing {
    Plain,
    Pcap,
    Pcapng,
}

/// Why a capture cannot hold a frame.
#[derive(Clone, Copy)]
pub(crate) enum Unfit {
    Time,
    Early,
    Size,
}

impl Framing {
    pub(crate) fn of(content: &Content) -> Self {
        match content {
            Content::Frames => Self::Pcap,
            _ => Self::Plain,
        }
    }

    /// Frames are in the form that the file's ending names.
    pub(crate) fn of_file(path: &Path, content: &Content) -> Self {
        let is_pcapng = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("pcapng"));
        match Self::of(content) {
            Self::Pcap if is_pcapng => Self::Pcapng,
            framing => framing,
        }
    }

    /// The bytes that start the stream.
    pub(crate) fn header(self, content: &Content) -> Vec<u8> {
        match (content, self) {
            (Content::Records { header } | Content::Messages { header, .. }, _) => header.clone(),
            (Content::Chat | Content::Calls | Content::Requests, _) => Vec::new(),
            (Content::Frames, Self::Pcapng) => pcapng_file_header(),
            (Content::Frames, _) => pcap_file_header(),
        }
    }

    /// Leaves `out` as it was if the item does not fit.
    #[inline]
    pub(crate) fn append(self, item: &Item, out: &mut Vec<u8>) -> Result<(), Unfit> {
        match self {
            Self::Plain => {}
            Self::Pcap => out.extend_from_slice(pcap_frame_header(item)?.as_flattened()),
            Self::Pcapng => return append_pcapng_block(item, out),
        }
        out.extend_from_slice(item.bytes);
        Ok(())
    }
}

/// One section of unknown length, with one Ethernet interface that counts in nanoseconds.
fn pcapng_file_header() -> Vec<u8> {
    let (version, unknown, one_byte, decimals) = (1, u32::MAX, 1 << 16, 9);
    let section = [SECTION_BLOCK, 28, BYTE_ORDER_MAGIC, version, unknown, unknown, 28];
    let interface = [INTERFACE_BLOCK, 32, LINKTYPE_ETHERNET, MAX_FRAME_BYTES as u32];
    let options_and_end = [OPTION_TIME_RESOLUTION | one_byte, decimals, 0, 32];
    section.into_iter().chain(interface).chain(options_and_end).flat_map(u32::to_le_bytes).collect()
}

#[inline]
fn append_pcapng_block(item: &Item, out: &mut Vec<u8>) -> Result<(), Unfit> {
    let time = u64::try_from(item.time).map_err(|_| Unfit::Early)?;
    if item.bytes.len() > MAX_FRAME_BYTES {
        return Err(Unfit::Size);
    }
    let length = item.bytes.len() as u32;
    let (total, start) = (32 + length.next_multiple_of(4), out.len());
    let head = [ENHANCED_PACKET_BLOCK, total, 0, (time >> 32) as u32, time as u32, length, length];
    out.extend_from_slice(head.map(u32::to_le_bytes).as_flattened());
    out.extend_from_slice(item.bytes);
    // The padding and the closing length in one copy of fixed size, which needs no call.
    let padding = length.wrapping_neg() % 4;
    out.extend_from_slice(&(u64::from(total) << (8 * padding)).to_le_bytes());
    out.truncate(start + total as usize);
    Ok(())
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

impl From<Unfit> for TargetError {
    fn from(unfit: Unfit) -> Self {
        match unfit {
            Unfit::Time => Self::new(
                "pcap cannot hold a time before 1970 or after February 2106",
                "choose a `start` that keeps the run between them",
            ),
            Unfit::Early => {
                Self::new("pcapng cannot hold a time before 1970", "choose a later `start`")
            }
            Unfit::Size => Self::new(
                format!("a capture cannot hold a frame of more than {MAX_FRAME_BYTES} bytes"),
                "send smaller frames",
            ),
        }
    }
}
