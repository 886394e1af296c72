//! Reads WAV files of integer, float, µ-law and A-law samples, with the plain or the extensible
//! header.
//!
//! This is written by hand because `hound`, the usual crate, reads neither µ-law nor A-law, which
//! is how telephone calls are most often recorded.

use std::ops::RangeInclusive;

use crate::wire::g711;

const RATES: RangeInclusive<u32> = 4000..=384_000;
const EXTENSIBLE: u16 = 0xfffe;
/// A writer that cannot seek back leaves a size of about 2 or 4 GiB, meaning "to the end".
const UNKNOWN_SIZE: usize = 0x7fff_0000;

/// Why a file cannot be played.
#[derive(Debug, thiserror::Error)]
pub enum WavError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is over the limit of {limit_gib} GiB")]
    TooLarge { limit_gib: u64 },
    #[error("it does not begin as a RIFF WAV file does")]
    NotWav,
    #[error("it is cut short, at {found} of {declared} bytes of sound")]
    Truncated { found: usize, declared: usize },
    #[error("it has no whole `fmt` chunk")]
    NoFormat,
    #[error("it has no `data` chunk")]
    NoData,
    #[error("it has {0} channels, and a call has one or two")]
    Channels(usize),
    #[error("its rate of {0} Hz is not from {min} to {max} Hz", min = RATES.start(), max = RATES.end())]
    Rate(u32),
    #[error("its encoding ({tag:#x}, {bits} bits) is not PCM, float, µ-law or A-law")]
    Encoding { tag: u16, bits: u16 },
    #[error("its blocks of {block} bytes do not fit its {bits} bits")]
    BlockSize { block: u16, bits: u16 },
    #[error("it has no sound")]
    Empty,
}

pub struct Sound {
    pub rate: u32,
    /// One or two, of equal length and not empty.
    pub channels: Vec<Vec<i16>>,
}

pub fn read(file: &[u8]) -> Result<Sound, WavError> {
    if !(file.starts_with(b"RIFF") && file.get(8..12) == Some(b"WAVE")) {
        return Err(WavError::NotWav);
    }
    let (mut rest, mut format, mut data) = (&file[12..], None, None);
    while let Some((&[a, b, c, d, size @ ..], body)) = rest.split_first_chunk::<8>()
        && (format.is_none() || data.is_none())
    {
        let size = u32::from_le_bytes(size) as usize;
        match (&[a, b, c, d], body.get(..size)) {
            (b"fmt ", chunk) => format = chunk,
            (b"data", Some(chunk)) => data = Some(chunk),
            (b"data", None) if size >= UNKNOWN_SIZE => data = Some(body),
            (b"data", None) => {
                return Err(WavError::Truncated { found: body.len(), declared: size });
            }
            _ => {}
        }
        // A chunk of odd size is followed by a byte that it does not count.
        rest = body.get(size.saturating_add(size % 2)..).unwrap_or_default();
    }
    let format = format.filter(|format| format.len() >= 16).ok_or(WavError::NoFormat)?;
    decode(format, data.ok_or(WavError::NoData)?)
}

fn decode(format: &[u8], data: &[u8]) -> Result<Sound, WavError> {
    let word = |at: usize| format.get(at..at + 2).map_or(0, |w| u16::from_le_bytes([w[0], w[1]]));
    let (channels, rate) = (usize::from(word(2)), u32::from(word(4)) | u32::from(word(6)) << 16);
    let (tag, bits) = (if word(0) == EXTENSIBLE { word(24) } else { word(0) }, word(14));
    if !(1..=2).contains(&channels) {
        return Err(WavError::Channels(channels));
    }
    if !RATES.contains(&rate) {
        return Err(WavError::Rate(rate));
    }
    let width = usize::from(bits.div_ceil(8));
    let sample: fn(&[u8]) -> i16 = match (tag, width) {
        (1, 1) => |bytes| (i16::from(bytes[0]) - 128) << 8,
        (1, 2..=4) => |bytes| i16::from_le_bytes(last(bytes)),
        (3, 4) => |bytes| (f32::from_le_bytes(last(bytes)) * 32_768.0).round() as i16,
        (3, 8) => |bytes| (f64::from_le_bytes(last(bytes)) * 32_768.0).round() as i16,
        (6, 1) => |bytes| g711::from_a_law(bytes[0]),
        (7, 1) => |bytes| g711::from_mu_law(bytes[0]),
        _ => return Err(WavError::Encoding { tag, bits }),
    };
    if usize::from(word(12)) != channels * width {
        return Err(WavError::BlockSize { block: word(12), bits });
    }
    let frames = data.chunks_exact(channels * width);
    if frames.len() == 0 {
        return Err(WavError::Empty);
    }
    let channel = |n: usize| frames.clone().map(|f| sample(&f[n * width..][..width])).collect();
    Ok(Sound { rate, channels: (0..channels).map(channel).collect() })
}

fn last<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.last_chunk().copied().unwrap_or([0; N])
}

#[cfg(test)]
mod tests {
    use super::read;

    /// Two stereo frames of 16 bits at 8 kHz, after a chunk of odd size.
    const FILE: &[u8] = b"RIFF\x38\0\0\0WAVEnote\x03\0\0\0abc\0fmt \x10\0\0\0\x01\0\x02\0\
        \x40\x1f\0\0\0\x7d\0\0\x04\0\x10\0data\x08\0\0\0\x01\0\xff\xff\x02\0\xfe\xff";

    #[test]
    fn channels_are_told_apart() {
        let sound = read(FILE).unwrap();
        assert_eq!((sound.rate, sound.channels), (8000, vec![vec![1, 2], vec![-1, -2]]));
    }

    #[test]
    fn every_truncation_is_refused() {
        assert!((0..FILE.len()).all(|length| read(&FILE[..length]).is_err()));
    }

    #[test]
    fn a_damaged_byte_gives_an_error_or_some_sound() {
        for (at, byte) in (0..FILE.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut file = FILE.to_vec();
            file[at] = byte;
            assert!(read(&file).ok().is_none_or(|sound| !sound.channels[0].is_empty()));
        }
    }
}
