//! The two popularity laws of Bodík and others, "Characterizing, modeling, and generating workload
//! spikes for stateful services" (2010), as Claesen and others use them for YCSB (2021).

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::{Beta, Gamma};

use crate::Random;

const CONCENTRATION: f64 = 0.5;

/// Breaks a stick by the Pitman-Yor process PY(1/`powerlaw`, 0.5), so that the share at rank k
/// falls as k^-`powerlaw`. No share is above `most`, and their order is random.
pub fn pitman_yor(keys: usize, powerlaw: f64, most: f64, random: &mut Random) -> Vec<f64> {
    let discount = 1.0 / powerlaw;
    let mut stick = 1.0;
    let mut shares = Vec::from_iter((1..=keys).map(|rank| {
        let beta = Beta::new(1.0 - discount, CONCENTRATION + rank as f64 * discount);
        let share = stick * beta.map_or(0.0, |beta| random.sample(beta));
        stick -= share;
        // Every share stays above zero, so that a cap can always be met by raising the others.
        share.max(1e-100)
    }));
    cap(&mut shares, most);
    shares.shuffle(random);
    shares
}

/// Scales the shares to add up to 1, with those that would pass `most` held there.
fn cap(shares: &mut [f64], most: f64) {
    let heads = ((1.0 / most) as usize).min(shares.len() - 1);
    shares.select_nth_unstable_by(heads, |a, b| b.total_cmp(a));
    shares[..heads].sort_unstable_by(|a, b| b.total_cmp(a));
    // The sum runs from the tail up, since subtracting a large share from the total would lose a
    // small tail to rounding.
    let mut rest = shares[heads + 1..].iter().sum::<f64>();
    let mut scale = f64::MAX;
    for (capped, share) in shares[..=heads].iter().enumerate().rev() {
        rest += share;
        let trial = (1.0 - capped as f64 * most) / rest;
        if trial > 0.0 && share * trial <= most * (1.0 + 1e-12) {
            scale = trial;
        }
    }
    shares.iter_mut().for_each(|share| *share = (*share * scale).min(most));
}

/// The greatest variance of `count` shares: that of one key having all.
pub fn greatest_variance(count: usize) -> f64 {
    (count as f64 - 1.0) / (count as f64).powi(2)
}

/// Shares from the symmetric Dirichlet distribution in which each has this variance.
pub fn dirichlet(count: usize, variance: f64, random: &mut Random) -> Vec<f64> {
    let n = count as f64;
    if variance == 0.0 {
        return vec![1.0 / n; count];
    }
    let alpha = (n - 1.0 - variance * n * n) / (variance * n.powi(3));
    let mut draw = |_| Gamma::new(alpha, 1.0).map_or(0.0, |gamma| random.sample(gamma));
    let mut shares = Vec::from_iter((0..count).map(&mut draw));
    let total: f64 = shares.iter().sum();
    if total > 0.0 {
        shares.iter_mut().for_each(|share| *share /= total);
    } else {
        shares[0] = 1.0;
    }
    shares
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Seed;

    #[test]
    fn the_baseline_falls_by_its_power_law() {
        for powerlaw in [1.2, 2.0] {
            let mut shares = pitman_yor(1_000_000, powerlaw, 1.0, &mut Seed::new(1).stream());
            shares.sort_by(|a, b| b.total_cmp(a));
            let slope = (shares[500] / shares[5000]).log10();
            assert!((slope - powerlaw).abs() < 0.08, "{slope} for {powerlaw}");
        }
    }

    #[test]
    fn hot_shares_have_the_variance_asked_for() {
        let random = &mut Seed::new(2).stream();
        for variance in [0.01, 0.1, greatest_variance(5)] {
            let shares = Vec::from_iter((0..20_000).flat_map(|_| dirichlet(5, variance, random)));
            let found = shares.iter().map(|share| (share - 0.2).powi(2)).sum::<f64>() / 100_000.0;
            assert!((found / variance - 1.0).abs() < 0.03, "{found} for {variance}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn shares_add_up_and_keep_under_the_cap(keys in 1..300usize, powerlaw in 1.01..9.0, most in 0.0..1.0f64, seed: u64) {
            let most = most.powi(3).max(1.0 / keys as f64);
            let shares = pitman_yor(keys, powerlaw, most, &mut Seed::new(seed).stream());
            prop_assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-9);
            prop_assert!(shares.iter().all(|share| *share <= most));
        }
    }
}
