//! The records of one key in one window, and whether a result agrees with them.

use serde_json::{Value as Json, json};

use crate::checks::number::Number;
use crate::checks::observations::Totals;

/// Sums of floats differ by this share of their terms' size, when added in another order.
const ROUNDING: f64 = 1e-9;
/// With more records of unknown fate than this, not every choice of them is tried.
const TRIED_IN_FULL: usize = 12;

#[derive(Default)]
pub(super) struct Tally {
    /// Of the records that the target acknowledged.
    pub count: u64,
    sum: Number,
    has_amounts: bool,
    /// The amounts of the records of unknown fate, each of which a result may include or not.
    doubtful: Vec<Number>,
    /// Of all amounts: the sum of their sizes, and the most decimal places that one has.
    magnitude: f64,
    places: u32,
    has_floats: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Agreement {
    Correct,
    Wrong,
    /// It could be right, but there are too many records of unknown fate to tell.
    Undecided,
}

impl Tally {
    /// An `amount` that is empty is a null, which adds nothing.
    pub fn add(&mut self, amount: &str, is_doubtful: bool) {
        let amount = Number::parse(amount);
        self.has_amounts |= amount.is_some() && !is_doubtful;
        let amount = amount.unwrap_or_default();
        self.magnitude += amount.to_f64().abs();
        match amount.places() {
            Some(places) => self.places = self.places.max(places),
            None => self.has_floats = true,
        }
        if is_doubtful {
            self.doubtful.push(amount);
        } else {
            (self.count, self.sum) = (self.count + 1, self.sum + amount);
        }
    }

    /// How far a sum may be from the true one. A pipeline may add decimals as binary floats, so
    /// noise below half of their last place is let pass, or in a sum of more digits than a float
    /// has, noise in the float's last two bits. Integers have none.
    fn tolerance(&self) -> f64 {
        let rounding = ROUNDING * self.magnitude;
        match self.places {
            _ if self.has_floats => rounding,
            0 => 0.0,
            places => rounding
                .min(0.49 / 10f64.powi(places as i32))
                .max(2.0 * f64::EPSILON * self.magnitude),
        }
    }

    pub fn judge(&self, Totals { count, sum }: &Totals) -> Agreement {
        // How many of the doubtful records the result includes, if it says.
        let included = match count.as_deref() {
            None => None,
            Some("") if self.count == 0 => Some(0),
            Some(count) => {
                let count = Number::parse(count).and_then(Number::to_count);
                match count.and_then(|count| count.checked_sub(self.count)) {
                    Some(more) if more <= self.doubtful.len() as u64 => Some(more as usize),
                    _ => return Agreement::Wrong,
                }
            }
        };
        match sum.as_deref() {
            None => Agreement::Correct,
            Some("") if !self.has_amounts => self.judge_sum(Number::default(), included),
            Some(sum) => {
                Number::parse(sum).map_or(Agreement::Wrong, |sum| self.judge_sum(sum, included))
            }
        }
    }

    fn judge_sum(&self, found: Number, included: Option<usize>) -> Agreement {
        let (rest, tolerance) = (found - self.sum, self.tolerance());
        if tolerance == 0.0 && found.places().is_none() {
            return Agreement::Wrong;
        }
        let total = |amounts: &[Number]| amounts.iter().fold(Number::default(), |a, b| a + *b);
        let fits = |amounts: &[Number]| {
            included.is_none_or(|included| included == amounts.len())
                && (rest - total(amounts)).to_f64().abs() <= tolerance
        };
        if self.doubtful.len() <= TRIED_IN_FULL {
            let choice = |bits: u32| {
                let chosen = (0..).zip(&self.doubtful).filter(|(at, _)| bits >> at & 1 == 1);
                Vec::from_iter(chosen.map(|(_, amount)| *amount))
            };
            let is_possible = (0..1 << self.doubtful.len()).any(|bits| fits(&choice(bits)));
            return if is_possible { Agreement::Correct } else { Agreement::Wrong };
        }
        let mut sorted = self.doubtful.clone();
        sorted.sort_by(|a, b| a.to_f64().total_cmp(&b.to_f64()));
        let (least, greatest) = match included {
            Some(count) => (&sorted[..count], &sorted[sorted.len() - count..]),
            None => sorted.split_at(sorted.partition_point(|amount| amount.to_f64() < 0.0)),
        };
        let is_outside = (total(least) - rest).to_f64() > tolerance
            || (rest - total(greatest)).to_f64() > tolerance;
        if fits(least) || fits(greatest) {
            Agreement::Correct
        } else if is_outside {
            Agreement::Wrong
        } else {
            Agreement::Undecided
        }
    }

    pub fn to_json(&self) -> Json {
        let mut expected = json!({ "count": self.count, "sum": self.sum.to_json() });
        if !self.doubtful.is_empty() {
            expected["unknown"] = self.doubtful.len().into();
        }
        expected
    }
}

impl Totals {
    pub(super) fn to_json(&self) -> Json {
        let figure = |text: Option<&str>| match text.unwrap_or_default() {
            "" => Json::Null,
            text => Number::parse(text).map_or_else(|| text.into(), Number::to_json),
        };
        json!({ "count": figure(self.count.as_deref()), "sum": figure(self.sum.as_deref()) })
    }
}
