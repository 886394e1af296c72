//! Why measurements cannot be analysed. Each message says what the user can do about it.

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StatisticsError {
    #[error("too few points: a comparison needs two groups, and has {0}")]
    TooFewGroups(usize),
    #[error(
        "too few points: with one value in each group, a difference cannot be told from chance; \
         repeat the measurements"
    )]
    NoRepeats,
    #[error("the data is constant: every value is {0}, so there is no variation to analyse")]
    NoVariation(f64),
    #[error(
        "the values are constant within each group, so the groups differ, but there is no noise \
         to measure that against"
    )]
    NoNoise,
    #[error("the values are too large to square; use a larger unit")]
    TooLargeToSquare,
    #[error("equivalence is judged among 2 to {most} groups, not {count}")]
    GroupCount { count: usize, most: usize },
    #[error("too few points: equivalence needs two values of `{0}`")]
    GroupTooSmall(String),
    #[error(
        "the mean of `{0}` is 0, so a margin cannot be a share of it; give an absolute `margin`"
    )]
    ZeroMean(String),
    #[error(
        "too few points: `{model}` needs {needed} measurements at {needed_loads} or more different \
         loads, and has {count} at {loads}"
    )]
    TooFewLoads {
        model: &'static str,
        needed: usize,
        needed_loads: usize,
        count: usize,
        loads: usize,
    },
    #[error(
        "the data is constant: every value is {0}, which shows nothing of how it depends on the load"
    )]
    IndependentOfLoad(f64),
    #[error("the load to forecast at must be above 0, and is {0}")]
    BadForecastLoad(f64),
    #[error(
        "`{model}` needs loads and values above 0, and has {value} at load {load}; leave that point out"
    )]
    NonPositivePoint { model: &'static str, load: f64, value: f64 },
    #[error("a polynomial takes at most {0} different loads; use `usl` or `queue`")]
    TooManyLoads(usize),
    #[error("the numbers are too large or too small to fit; use another unit")]
    OutOfRange,
    #[error(
        "the model does not fit: at a load of {at}, `{model}` gives {symptom}; try another model, or \
         a load nearer to those measured"
    )]
    PoorFit { model: &'static str, at: f64, symptom: &'static str },
}
