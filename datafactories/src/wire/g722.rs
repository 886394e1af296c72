//! The G.722 encoder at 64 kbit/s: 16 kHz audio is split into two bands, and each is coded as its
//! difference from an adaptive prediction, in six bits for the lower and two for the upper.
//!
//! A decoder repeats the adaptation, so the arithmetic and the tables are the standard's exactly.

/// The quadrature mirror filter.
const TAPS: [i32; 24] = [
    3, -11, -11, 53, 12, -156, 32, 362, -210, -805, 951, 3876, 3876, 951, -805, -210, 362, 32,
    -156, 12, 53, -11, -11, 3,
];
/// The edges between the lower band's 30 intervals, and between the upper band's two.
const LOW_EDGES: [i32; 29] = [
    35, 72, 110, 150, 190, 233, 276, 323, 370, 422, 473, 530, 587, 650, 714, 786, 858, 940, 1023,
    1121, 1219, 1339, 1458, 1612, 1765, 1980, 2195, 2557, 2919,
];
const HIGH_EDGE: i32 = 564;
/// For each size of difference that is fed back: its level, and how it moves the scale.
const LOW_LEVELS: [(i32, i32); 8] = [
    (0, -60),
    (1200, -30),
    (2584, 58),
    (4240, 172),
    (6288, 334),
    (8968, 538),
    (12896, 1198),
    (20456, 3042),
];
const HIGH_LEVELS: [(i32, i32); 2] = [(1616, -214), (7408, 798)];
/// One octave of scales.
const POWERS: [i32; 32] = [
    2048, 2093, 2139, 2186, 2233, 2282, 2332, 2383, 2435, 2489, 2543, 2599, 2656, 2714, 2774, 2834,
    2896, 2960, 3025, 3091, 3158, 3228, 3298, 3371, 3444, 3520, 3597, 3676, 3756, 3838, 3922, 4008,
];

/// A byte for each pair of samples.
pub fn encode(samples: &[i16]) -> Vec<u8> {
    let (mut low, mut high) = (Band::new(8, 18_432), Band::new(10, 22_528));
    let mut recent = [0; TAPS.len()];
    let code = |pair: &[i16; 2]| {
        recent.copy_within(2.., 0);
        recent[TAPS.len() - 2..].copy_from_slice(&pair.map(i32::from));
        let [earlier, later] = [0, 1]
            .map(|first| (first..TAPS.len()).step_by(2).map(|i| recent[i] * TAPS[i]).sum::<i32>());
        high.code_high((later - earlier) >> 14) << 6 | low.code_low((later + earlier) >> 14)
    };
    samples.as_chunks().0.iter().map(code).collect()
}

/// Histories are newest first.
#[derive(Default)]
struct Band {
    /// The logarithm of the quantiser's scale, its ceiling, and the octaves below [`POWERS`].
    log_scale: i32,
    ceiling: i32,
    octaves: i32,
    poles: [i32; 2],
    zeros: [i32; 6],
    differences: [i32; 6],
    signals: [i32; 2],
    /// Whether the signal without the poles' part was negative.
    signs: [bool; 2],
    prediction: i32,
    zeros_part: i32,
}

fn saturate(value: i32) -> i32 {
    value.clamp(i16::MIN.into(), i16::MAX.into())
}

fn signed(positive: bool, value: i32) -> i32 {
    if positive { value } else { -value }
}

fn filter(weights: &[i32], history: &[i32]) -> i32 {
    saturate(weights.iter().zip(history).map(|(w, past)| (w * saturate(2 * past)) >> 15).sum())
}

impl Band {
    fn new(octaves: i32, ceiling: i32) -> Self {
        Self { octaves, ceiling, ..Self::default() }
    }

    fn scale(&self) -> i32 {
        let power = POWERS[(self.log_scale >> 6 & 31) as usize];
        ((power << (self.log_scale >> 11)) >> self.octaves) << 2
    }

    /// Whether `sample` is at least the prediction, and how many of `edges` it is away from it.
    fn quantise(&self, sample: i32, edges: &[i32]) -> (bool, usize) {
        let (error, scale) = (saturate(sample - self.prediction), self.scale());
        let size = if error < 0 { !error } else { error };
        (error >= 0, edges.partition_point(|edge| (edge * scale) >> 12 <= size))
    }

    fn code_low(&mut self, sample: i32) -> u8 {
        let (positive, interval) = self.quantise(sample, &LOW_EDGES);
        // Only the top four bits are fed back, so that a decoder may be given fewer than six.
        self.adapt(positive, LOW_LEVELS[(interval + 2) / 4]);
        (match (positive, interval) {
            (true, _) => 61 - interval,
            (false, ..2) => 63 - interval,
            (false, _) => 33 - interval,
        }) as u8
    }

    fn code_high(&mut self, sample: i32) -> u8 {
        let (positive, interval) = self.quantise(sample, &[HIGH_EDGE]);
        self.adapt(positive, HIGH_LEVELS[interval]);
        u8::from(positive) << 1 | u8::from(interval == 0)
    }

    fn adapt(&mut self, positive: bool, (level, growth): (i32, i32)) {
        let difference = (self.scale() * signed(positive, level)) >> 15;
        self.log_scale = (((self.log_scale * 127) >> 7) + growth).clamp(0, self.ceiling);

        let sign = self.zeros_part + difference < 0;
        let ([first, second], agrees) = (self.poles, self.signs.map(|past| past == sign));
        let pull = saturate(signed(!agrees[0], saturate(4 * first))) >> 7;
        let second = pull + signed(agrees[1], 128) + ((second * 32_512) >> 15);
        let second = second.clamp(-12_288, 12_288);
        let first = signed(agrees[0], 192) + ((first * 32_640) >> 15);
        // These bounds keep the filter stable.
        self.poles = [first.clamp(second - 15_360, 15_360 - second), second];
        let step = if difference == 0 { 0 } else { 128 };
        for (zero, past) in self.zeros.iter_mut().zip(self.differences) {
            let agrees = (past < 0) == (difference < 0);
            *zero = saturate(signed(agrees, step) + ((*zero * 32_640) >> 15));
        }

        self.differences.rotate_right(1);
        self.differences[0] = difference;
        self.signals = [saturate(self.prediction + difference), self.signals[0]];
        self.signs = [sign, self.signs[0]];
        self.zeros_part = filter(&self.zeros, &self.differences);
        self.prediction = saturate(filter(&self.poles, &self.signals) + self.zeros_part);
    }
}
