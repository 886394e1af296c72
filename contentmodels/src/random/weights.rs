//! Weighted choice: from fixed weights in constant time, or in one pass over changing ones.

use rand::{Rng, RngExt};

use crate::Random;

/// Walker's alias method. It takes one 64-bit draw for a choice, where `rand_distr`'s table takes two.
#[derive(Debug)]
pub struct AliasTable {
    /// For each column, the probability of choosing it (in units of 2^-32), and the alias that is
    /// chosen otherwise.
    columns: Box<[(u32, u32)]>,
}

impl AliasTable {
    /// Returns `None` unless the weights are finite, not negative, and not all zero.
    pub fn new(weights: &[f64]) -> Option<Self> {
        let total: f64 = weights.iter().sum();
        if !(total > 0.0 && total.is_finite()) || weights.iter().any(|weight| *weight < 0.0) {
            return None;
        }
        let count = u32::try_from(weights.len()).ok()?;
        let mut heights: Vec<f64> = weights.iter().map(|w| w / total * f64::from(count)).collect();
        let (mut short, mut tall): (Vec<u32>, Vec<u32>) =
            (0..count).partition(|&i| heights[i as usize] < 1.0);
        let mut columns: Box<[_]> = (0..count).map(|i| (u32::MAX, i)).collect();
        while let (Some(low), Some(&high)) = (short.pop(), tall.last()) {
            let height = heights[low as usize];
            columns[low as usize] = ((height * 4_294_967_296.0) as u32, high);
            heights[high as usize] -= 1.0 - height;
            if heights[high as usize] < 1.0 {
                short.extend(tall.pop());
            }
        }
        Some(Self { columns })
    }

    /// Exposes the columns to a caller that stores them among its own data.
    pub(crate) fn columns(&self) -> &[(u32, u32)] {
        &self.columns
    }

    #[inline]
    pub fn draw(&self, random: &mut Random) -> usize {
        let product = u128::from(random.next_u64()) * self.columns.len() as u128;
        let column = (product >> 64) as usize;
        let height = (product >> 32) as u32;
        let (own, other) = self.columns[column];
        std::hint::select_unpredictable(height < own, column, other as usize)
    }
}

/// Weighted reservoir sampling: picks one of the candidates that are offered one at a time, in
/// proportion to its weight.
#[derive(Default)]
pub struct WeightedChoice {
    total: f64,
    chosen: Option<usize>,
}

impl WeightedChoice {
    #[inline]
    pub fn offer(&mut self, candidate: usize, weight: f64, random: &mut Random) {
        self.total += weight;
        if weight > 0.0 && (self.chosen.is_none() || random.random::<f64>() * self.total < weight) {
            self.chosen = Some(candidate);
        }
    }

    /// Returns the chosen candidate, or `None` if no weight was above zero.
    pub fn chosen(&self) -> Option<usize> {
        self.chosen
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn columns_add_up_to_the_weights(weights in prop::collection::vec(0u8..20, 1..40)) {
            let weights: Vec<f64> = weights.into_iter().map(f64::from).collect();
            let total: f64 = weights.iter().sum();
            prop_assume!(total > 0.0);
            let mut shares = vec![0.0; weights.len()];
            for (column, &(own, other)) in AliasTable::new(&weights).unwrap().columns.iter().enumerate() {
                let own = f64::from(own) / 4_294_967_296.0;
                shares[column] += own;
                shares[other as usize] += 1.0 - own;
            }
            for (share, weight) in shares.iter().zip(&weights) {
                prop_assert!((share / weights.len() as f64 - weight / total).abs() < 1e-8);
            }
        }
    }
}
