//! A write's token: its key, `@`, and eight digits by which any agent knows it for a token.

use throng_contentmodels::{Text, encode};
use xxhash_rust::xxh3::xxh3_64;

fn seal(key: &str) -> [u8; 8] {
    encode::hex(xxh3_64(key.as_bytes()) as u32)
}

pub fn of(key: &str) -> Text {
    format!("{key}@{}", String::from_utf8_lossy(&seal(key))).into()
}

#[inline]
pub fn key_in(text: &str) -> Option<&str> {
    let (key, rest) = text.split_at_checked(text.len().checked_sub(9)?)?;
    (rest.strip_prefix('@')?.as_bytes() == seal(key)).then_some(key)
}
