//! G.711 companding of 16-bit samples: a sign, a segment that doubles in width, and a step in it.

/// µ-law works on 14 bits, with a bias that makes the segments start at powers of two.
pub fn mu_law(sample: i16) -> u8 {
    let biased = ((sample >> 2).unsigned_abs() + 33).min(0x1fff);
    let segment = biased.ilog2() - 5;
    let code = (segment as u8) << 4 | (biased >> (segment + 1)) as u8 & 0x0f;
    !(code | if sample < 0 { 0x80 } else { 0 })
}

/// A-law works on 13 bits. Its first two segments have the same step.
pub fn a_law(sample: i16) -> u8 {
    let magnitude = (if sample < 0 { !sample } else { sample } >> 3) as u16;
    let segment = (magnitude | 0x10).ilog2() - 4;
    let code = (segment as u8) << 4 | (magnitude >> segment.max(1)) as u8 & 0x0f;
    (code | if sample < 0 { 0 } else { 0x80 }) ^ 0x55
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_and_full_scale_have_their_known_codes() {
        assert_eq!([0, i16::MAX, i16::MIN].map(mu_law), [0xff, 0x80, 0x00]);
        assert_eq!([0, i16::MAX, i16::MIN].map(a_law), [0xd5, 0xaa, 0x2a]);
    }
}
