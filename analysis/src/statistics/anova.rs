//! One-way analysis of variance, and Welch's variant for groups whose spreads differ.

use serde::Serialize;

use super::error::StatisticsError;
use super::estimate::{f_tail, mean, squares};
use super::{Estimate, Group};

#[derive(Debug, Serialize)]
pub struct Anova {
    #[serde(flatten)]
    pub classic: Test<u64>,
    pub ss_between: f64,
    pub ss_within: f64,
    pub ms_between: f64,
    pub ms_within: f64,
    pub r_squared: f64,
    pub residual_sd: f64,
    /// `None` unless the values vary within every group.
    pub welch: Option<Test<f64>>,
}

#[derive(Debug, Serialize)]
pub struct Test<Df> {
    pub f: f64,
    pub p: f64,
    pub df_between: u64,
    pub df_within: Df,
}

/// An error says in plain words why there is no answer.
pub fn anova(groups: &[Group]) -> Result<Anova, StatisticsError> {
    let all = groups.iter().flat_map(|(_, values)| values);
    let (count, first) = (all.clone().count(), all.clone().next().copied().unwrap_or_default());
    if groups.len() < 2 {
        return Err(StatisticsError::TooFewGroups(groups.len()));
    } else if count <= groups.len() {
        return Err(StatisticsError::NoRepeats);
    } else if all.clone().all(|value| *value == first) {
        return Err(StatisticsError::NoVariation(first));
    }
    // The means of values that share leading digits would lose the digits in which they differ.
    let shifted = |(_, values): &Group| Vec::from_iter(values.iter().map(|value| value - first));
    let groups = Vec::from_iter(groups.iter().map(shifted));
    let (whole, mut ss_between, mut ss_within) = (mean(&groups.concat()), 0.0, 0.0);
    for values in &groups {
        ss_between += values.len() as f64 * (mean(values) - whole).powi(2);
        ss_within += squares(values, mean(values));
    }
    if ss_within == 0.0 {
        return Err(StatisticsError::NoNoise);
    } else if !(ss_within + ss_between).is_finite() {
        return Err(StatisticsError::TooLargeToSquare);
    }
    let (df_between, df_within) = (groups.len() as u64 - 1, (count - groups.len()) as u64);
    let (ms_between, ms_within) = (ss_between / df_between as f64, ss_within / df_within as f64);
    let f = ms_between / ms_within;
    Ok(Anova {
        classic: Test {
            f,
            p: f_tail(f, df_between as f64, df_within as f64),
            df_between,
            df_within,
        },
        ss_between,
        ss_within,
        ms_between,
        ms_within,
        r_squared: ss_between / (ss_between + ss_within),
        residual_sd: ms_within.sqrt(),
        welch: welch(&Vec::from_iter(groups.iter().map(|values| Estimate::of(values)))),
    })
}

fn welch(means: &[Estimate]) -> Option<Test<f64>> {
    let sum = |term: &dyn Fn(&Estimate) -> f64| means.iter().map(term).sum::<f64>();
    let (k, weight) = (means.len() as f64, sum(&|one| 1.0 / one.variance));
    let centre = sum(&|one| one.mean / one.variance) / weight;
    let imbalance =
        sum(&|one| (1.0 - 1.0 / one.variance / weight).powi(2) / one.df) / (k * k - 1.0);
    let between = sum(&|one| (one.mean - centre).powi(2) / one.variance) / (k - 1.0);
    let (f, df_within) = (between / (1.0 + 2.0 * (k - 2.0) * imbalance), 1.0 / (3.0 * imbalance));
    weight.is_finite().then(|| Test {
        f,
        p: f_tail(f, k - 1.0, df_within),
        df_between: k as u64 - 1,
        df_within,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::groups;

    /// The expected values are those of statsmodels' `anova_oneway`.
    #[test]
    fn both_tests_agree_with_statsmodels() {
        let found =
            anova(&groups(&[&[1.0, 2.0, 4.0], &[5.0, 9.0, 14.0, 8.0], &[3.0, 3.5, 2.5, 3.2, 4.0]]))
                .unwrap();
        let welch = found.welch.unwrap();
        let expected = [9.4630345864, 0.0061241687636, 4.4270696999, 0.10892260782, 3.5367936392];
        for (found, expected) in
            [found.classic.f, found.classic.p, welch.f, welch.p, welch.df_within]
                .into_iter()
                .zip(expected)
        {
            assert!((found / expected - 1.0).abs() < 1e-8, "{found} {expected}");
        }
    }

    #[test]
    fn data_that_cannot_answer_is_explained() {
        let cause = |all: &[&[f64]]| anova(&groups(all)).unwrap_err().to_string();
        assert!(cause(&[&[1.0, 2.0]]).contains("needs two groups"));
        assert!(cause(&[&[1.0], &[2.0]]).contains("too few points"));
        assert!(cause(&[&[0.1; 3], &[0.1; 3]]).contains("every value is 0.1"));
        assert!(cause(&[&[0.1; 3], &[0.7; 3]]).contains("constant within each group"));
        assert!(cause(&[&[1e300, -1e300], &[1.0, 2.0]]).contains("too large"));
        assert!(anova(&groups(&[&[1.0], &[2.0, 3.0]])).unwrap().welch.is_none());
    }
}
