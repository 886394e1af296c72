//! Audio, encoded once into the payloads of 20 ms packets.

use std::f64::consts::{PI, TAU};
use std::sync::OnceLock;

use throng_contentmodels::Nanos;
use throng_contentmodels::units::MILLISECOND;

use crate::wire::{checksum, g711};

pub const PACKET_TIME: Nanos = 20 * MILLISECOND;
/// Samples in a packet, at 8 kHz. G.711 has a byte for each.
pub const PACKET_SAMPLES: usize = 160;
const SAMPLE_RATE: f64 = 8000.0;

#[derive(Clone, Copy)]
pub enum Codec {
    Pcmu,
    Pcma,
}

impl Codec {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Pcmu, Self::Pcma]
            .into_iter()
            .find(|codec| codec.encoding().eq_ignore_ascii_case(name))
    }

    pub fn encoding(self) -> &'static str {
        ["PCMU", "PCMA"][self as usize]
    }

    /// From table 4 of RFC 3551.
    pub fn payload_type(self) -> u8 {
        [0, 8][self as usize]
    }
}

pub struct Packet {
    pub payload: [u8; PACKET_SAMPLES],
    /// The payload's part of the UDP checksum.
    pub sum: u32,
}

fn encode(samples: &[i16], codec: Codec) -> Vec<Packet> {
    let compand = [g711::mu_law, g711::a_law][codec as usize];
    let payloads = samples.as_chunks::<PACKET_SAMPLES>().0.iter().map(|chunk| chunk.map(compand));
    payloads.map(|payload| Packet { sum: checksum::sum(&payload), payload }).collect()
}

/// How long the built-in voices go before they repeat.
pub const BUILT_IN_LENGTH: Nanos = SYLLABLES as Nanos * 250 * MILLISECOND;
const SYLLABLES: usize = 16;

/// The built-in voices of the caller and the callee.
pub fn built_in(codec: Codec) -> &'static [Vec<Packet>; 2] {
    static VOICES: [OnceLock<[Vec<Packet>; 2]>; 2] = [const { OnceLock::new() }; 2];
    VOICES[codec as usize].get_or_init(|| [120.0, 210.0].map(|pitch| encode(&voice(pitch), codec)))
}

/// Sung vowels: a buzz at the voice's pitch, through a resonator for each of two formants.
fn voice(pitch: f64) -> Vec<i16> {
    const FORMANTS: [[f64; 2]; 5] =
        [[750.0, 1200.0], [450.0, 1900.0], [300.0, 2250.0], [500.0, 900.0], [330.0, 800.0]];
    const SEMITONES: [i32; 8] = [0, 4, 7, 4, 5, 2, 0, -3];
    const LENGTH: usize = 2000;
    const DAMPING: f64 = 0.96;
    let mut samples = Vec::with_capacity(SYLLABLES * LENGTH);
    for syllable in 0..SYLLABLES {
        let step = pitch * 2f64.powf(f64::from(SEMITONES[syllable % 8]) / 12.0) / SAMPLE_RATE;
        let formants = FORMANTS[(syllable * 3 + pitch as usize / 30) % 5];
        let feedback = formants.map(|hertz| 2.0 * DAMPING * (TAU * hertz / SAMPLE_RATE).cos());
        let mut memory = [[0.0; 2]; 2];
        let wave: Vec<f64> = (0..LENGTH)
            .map(|at| {
                let mut level = (at as f64 * step).fract() - 0.5;
                for (past, feedback) in memory.iter_mut().zip(feedback) {
                    level += feedback * past[0] - DAMPING * DAMPING * past[1];
                    *past = [level, past[0]];
                }
                level * (PI * at as f64 / LENGTH as f64).sin()
            })
            .collect();
        let peak = wave.iter().fold(0.0, |peak: f64, level| peak.max(level.abs()));
        samples.extend(wave.iter().map(|level| (level / peak * 14_000.0) as i16));
    }
    samples
}
