//! Whether all groups have the same mean, to within a margin: two one-sided tests on every pair.

use serde::Serialize;

use super::error::StatisticsError;
use super::margin::largest;
use super::{ALPHA, Estimate, Group, Interval, Margin};

const GROUPS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sameness {
    Equivalent,
    NotEquivalent,
    Inconclusive,
}

#[derive(Debug, Serialize)]
pub struct Equivalence {
    pub verdict: Sameness,
    /// The margin and the difference are shares of the first group's mean, unless `absolute`.
    pub margin: f64,
    pub absolute: bool,
    /// The pair that decides it, and the second less the first, with its 90% interval.
    pub pair: [String; 2],
    pub difference: Interval,
}

/// Every pair must pass, so that test needs no allowance for their number. To show a difference one
/// pair is enough, so that test has Bonferroni's.
pub fn equivalence(groups: &[Group], margin: Margin) -> Result<Equivalence, StatisticsError> {
    if !(2..=GROUPS).contains(&groups.len()) {
        return Err(StatisticsError::GroupCount { count: groups.len(), most: GROUPS });
    } else if let Some((name, _)) = groups.iter().find(|(_, values)| values.len() < 2) {
        return Err(StatisticsError::GroupTooSmall(name.clone()));
    }
    let means = Vec::from_iter(groups.iter().map(|(_, values)| Estimate::of(values)));
    let scale = margin.scale(means[0].mean);
    // Values that cancel may leave a mean that is only an error of rounding.
    if !margin.is_absolute() && scale <= 1e-12 * largest(&groups[..1]) {
        return Err(StatisticsError::ZeroMean(groups[0].0.clone()));
    }
    let pairs = (0..means.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    let test = |pair @ [first, second]: [usize; 2]| {
        let difference = means[second].minus(means[first]);
        (
            Estimate { mean: difference.mean.abs(), ..difference }.p_above(margin.size() * scale),
            pair,
        )
    };
    let tests = Vec::from_iter(pairs.map(test));
    let (p, [first, second]) =
        tests.iter().copied().fold(tests[0], |a, b| if b.0 < a.0 { b } else { a });
    Ok(Equivalence {
        verdict: match p {
            _ if p > 1.0 - ALPHA => Sameness::Equivalent,
            _ if p < ALPHA / tests.len() as f64 => Sameness::NotEquivalent,
            _ => Sameness::Inconclusive,
        },
        margin: margin.size(),
        absolute: margin.is_absolute(),
        pair: [first, second].map(|at| groups[at].0.clone()),
        difference: means[second].minus(means[first]).interval(2.0 * ALPHA).map(|x| x / scale),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::{anova, groups, noise};

    #[test]
    fn noise_that_hides_a_difference_does_not_show_equivalence() {
        let noisy = groups(&[&[80.0, 100.0, 120.0], &[85.0, 100.0, 118.0]]);
        assert!(anova(&noisy).unwrap().classic.p > 0.9);
        assert_eq!(
            equivalence(&noisy, Margin::Share(0.1)).unwrap().verdict,
            Sameness::Inconclusive
        );
        let precise = groups(&[&[100.0, 100.1, 99.9], &[102.0, 102.1, 101.9]]);
        assert!(anova(&precise).unwrap().classic.p < 0.001);
        assert_eq!(
            equivalence(&precise, Margin::Share(0.1)).unwrap().verdict,
            Sameness::Equivalent
        );
        assert_eq!(
            equivalence(&precise, Margin::Share(0.01)).unwrap().verdict,
            Sameness::NotEquivalent
        );
    }

    #[test]
    fn means_of_zero_are_judged_by_an_absolute_margin() {
        let zero = groups(&[&[-0.1, 0.3, -0.2], &[0.1, -0.1, 0.0]]);
        assert!(
            equivalence(&zero, Margin::Share(0.05)).unwrap_err().to_string().contains("absolute")
        );
        let verdict = |amount| equivalence(&zero, Margin::Absolute(amount)).unwrap().verdict;
        assert_eq!([1.0, 0.1].map(verdict), [Sameness::Equivalent, Sameness::Inconclusive]);
    }

    #[test]
    fn at_the_margin_each_verdict_is_given_one_time_in_20() {
        let (mut noise, mut counts) = (noise(2), [0; 3]);
        for _ in 0..4000 {
            let [a, b] = [100.0, 110.0].map(|mean| [(); 6].map(|()| mean + 2.0 * noise()));
            counts
                [equivalence(&groups(&[&a, &b]), Margin::Share(0.1)).unwrap().verdict as usize] +=
                1;
        }
        assert!(counts[..2].iter().all(|count| (150..280).contains(count)), "{counts:?}");
    }
}
