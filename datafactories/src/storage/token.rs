//! A write's token: its key, `@`, and eight digits by which any agent knows it for a token, and
//! knows the output that it is from.

use throng_contentmodels::{Text, encode};
use xxhash_rust::xxh3::xxh3_64;

/// The digits are a hash of the key plus the output's channel. Later channels share the last number.
const LAST_CHANNEL: usize = 255;

fn hash(key: &str) -> u32 {
    xxh3_64(key.as_bytes()) as u32
}

pub fn of(key: &str, channel: usize) -> Text {
    let digits = encode::hex(hash(key).wrapping_add(channel.min(LAST_CHANNEL) as u32));
    format!("{key}@{}", String::from_utf8_lossy(&digits)).into()
}

/// The key of a token, and the channel that it was written to, if the token can tell.
#[inline]
pub fn key_in(text: &str) -> Option<(&str, Option<usize>)> {
    let (key, rest) = text.split_at_checked(text.len().checked_sub(9)?)?;
    let digits = u32::from_str_radix(rest.strip_prefix('@')?, 16).ok()?;
    let channel = digits.wrapping_sub(hash(key)) as usize;
    (channel <= LAST_CHANNEL).then_some((key, Some(channel).filter(|_| channel < LAST_CHANNEL)))
}
