//! The variable-length integers and length prefixes that Avro and Confluent's wire format share.

use prost::encoding::{decode_varint, encode_varint};

/// Appends a signed integer in zigzag encoding, which Avro calls a `long`.
pub fn write_long(number: i64, out: &mut Vec<u8>) {
    encode_varint(((number << 1) ^ (number >> 63)) as u64, out);
}

/// Takes a zigzag integer from the front of `rest`.
pub fn read_long(rest: &mut &[u8]) -> Option<i64> {
    decode_varint(rest).ok().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// Appends the length of `bytes`, and then the bytes.
pub fn write_sized(bytes: &[u8], out: &mut Vec<u8>) {
    write_long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

/// Inserts a prefix before the bytes from `start` on. `write` is given their length, and appends
/// the prefix.
pub fn put_before(start: usize, out: &mut Vec<u8>, write: impl FnOnce(usize, &mut Vec<u8>)) {
    let length = out.len() - start;
    write(length, out);
    out[start..].rotate_left(length);
}
