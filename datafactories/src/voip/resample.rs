//! A change of sample rate, through a windowed sinc.
//!
//! The sums are taken in one fixed order, so that agents with different vector units agree.

use std::f64::consts::PI;

/// How far the filter reaches each way, in samples at the lower rate.
const REACH: usize = 32;
/// Where it cuts, as a share of half the lower rate. The slope ends at that half.
const CUTOFF: f64 = 0.92;
/// The most positions between two samples that get a filter of their own.
const PHASES: u64 = 1024;
const LANES: usize = 8;

pub fn resample(samples: &[i16], from: u32, to: u32) -> Vec<i16> {
    if from == to {
        return samples.to_vec();
    }
    let (from, to) = (u64::from(from), u64::from(to));
    let stretch = (from as f64 / to as f64).max(1.0);
    let reach = ((REACH as f64 * stretch) as usize).next_multiple_of(LANES);
    let phases = (1..PHASES).find(|count| (count * from).is_multiple_of(to)).unwrap_or(PHASES);
    let filters: Vec<Vec<f32>> = (0..phases)
        .map(|phase| filter(reach, phase as f64 / phases as f64, CUTOFF / stretch))
        .collect();
    let mut padded = vec![0; reach - 1];
    padded.extend_from_slice(samples);
    padded.resize(padded.len() + reach + 1, 0);
    let sample = |number: u64| {
        let (whole, part) = (number * from / to, number * from % to);
        let weights = filters[(part * phases / to) as usize].as_chunks::<LANES>().0;
        let mut sums = [0.0; LANES];
        for (weights, near) in weights.iter().zip(padded[whole as usize..].as_chunks::<LANES>().0) {
            for lane in 0..LANES {
                sums[lane] += weights[lane] * f32::from(near[lane]);
            }
        }
        sums.iter().sum::<f32>().round() as i16
    };
    (0..(samples.len() as u64 * to).div_ceil(from)).map(sample).collect()
}

/// The weights of the samples around a point that is `offset` past one. The window is Blackman's.
fn filter(reach: usize, offset: f64, cutoff: f64) -> Vec<f32> {
    let weight = |tap: usize| {
        let distance = PI * (tap as f64 + 1.0 - reach as f64 - offset);
        let angle = distance / reach as f64;
        let sinc = if distance == 0.0 { cutoff } else { (cutoff * distance).sin() / distance };
        (sinc * (0.42 + 0.5 * angle.cos() + 0.08 * (2.0 * angle).cos())) as f32
    };
    (0..2 * reach).map(weight).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tone(hertz: f64, rate: u32) -> Vec<i16> {
        let level = |at| 20_000.0 * (2.0 * PI * hertz * f64::from(at) / f64::from(rate)).sin();
        (0..rate.div_ceil(10)).map(|at| level(at).round() as i16).collect()
    }

    #[test]
    fn a_tone_in_the_band_keeps_its_level_and_phase() {
        for (from, to) in [(44_100, 8000), (8000, 16_000), (22_050, 16_000), (11_027, 8000)] {
            let (made, exact) = (resample(&tone(3000.0, from), from, to), tone(3000.0, to));
            let errors = made.iter().zip(&exact).map(|(a, b)| (a - b).abs());
            let worst = errors.take(exact.len() - 100).skip(100).max();
            assert!(worst.is_some_and(|worst| worst < 40), "{from} to {to}: {worst:?}");
        }
    }

    #[test]
    fn a_tone_above_the_band_is_not_folded_into_it() {
        let made = resample(&tone(4200.0, 48_000), 48_000, 8000);
        assert!(made[100..700].iter().all(|sample| sample.abs() < 10));
    }
}
