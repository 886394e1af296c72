//! The Internet checksum (RFC 1071), in parts that can be worked out once and added up later.

/// The sum of the big-endian 16-bit words of `bytes`, which start at an even offset.
#[inline]
pub fn sum(bytes: &[u8]) -> u32 {
    let (words, odd) = bytes.as_chunks::<2>();
    let total: u64 = words.iter().map(|word| u64::from(u16::from_be_bytes(*word))).sum();
    let total = total + odd.first().map_or(0, |byte| u64::from(*byte) << 8);
    fold((total & 0xffff) as u32 + (total >> 16 & 0xffff) as u32 + (total >> 32) as u32).into()
}

#[inline]
fn fold(sum: u32) -> u16 {
    let once = (sum & 0xffff) + (sum >> 16);
    (once + (once >> 16)) as u16
}

/// The checksum of data whose sums add up to `sum`.
#[inline]
pub fn finish(sum: u32) -> u16 {
    !fold(sum)
}

#[cfg(test)]
mod tests {
    #[test]
    fn matches_the_example_of_rfc_1071() {
        assert_eq!(super::sum(&[0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7]), 0xddf2);
    }
}
