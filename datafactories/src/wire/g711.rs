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

/// The middle of the step that a µ-law code stands for.
pub fn from_mu_law(code: u8) -> i16 {
    let code = i16::from(!code);
    let magnitude = (((2 * (code & 0x0f) + 33) << (code >> 4 & 7)) - 33) << 2;
    if code & 0x80 == 0 { magnitude } else { -magnitude }
}

pub fn from_a_law(code: u8) -> i16 {
    let code = i16::from(code ^ 0x55);
    let (segment, middle) = (code >> 4 & 7, 2 * (code & 0x0f) + 1);
    let magnitude = if segment == 0 { middle } else { (middle + 32) << (segment - 1) } << 3;
    if code & 0x80 == 0 { -magnitude } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_survives_decoding() {
        for code in 0..=u8::MAX {
            assert_eq!(a_law(from_a_law(code)), code);
            // µ-law has two codes for zero.
            assert_eq!(mu_law(from_mu_law(code)), if code == 0x7f { 0xff } else { code });
        }
    }

    #[test]
    fn silence_and_full_scale_have_their_known_codes() {
        assert_eq!([0, i16::MAX, i16::MIN].map(mu_law), [0xff, 0x80, 0x00]);
        assert_eq!([0, i16::MAX, i16::MIN].map(a_law), [0xd5, 0xaa, 0x2a]);
    }
}
