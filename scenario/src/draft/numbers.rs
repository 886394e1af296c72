//! Drafts numbers as whole multiples of a decimal step, so that rounding never takes them outside
//! their bounds.

use serde_json::Value as Json;

use super::nodes::expression;

/// A float holds every integer up to this.
const EXACT: f64 = (1u64 << 53) as f64;
const MOST_DECIMALS: u32 = 15;
/// The width of a range that has only one bound, or none.
const SPAN: f64 = 1000.0;

#[derive(Clone, Copy)]
pub struct Bound {
    pub value: f64,
    pub is_exclusive: bool,
}

/// What a schema asks of a number. All of it must hold.
#[derive(Default)]
pub struct Constraints {
    pub lower: Vec<Bound>,
    pub upper: Vec<Bound>,
    /// An integer is a multiple of 1.
    pub multiple_of: Vec<f64>,
}

/// The numbers `k * units / 10^decimals`, for each `k` from `first` to `last`.
#[derive(Clone, Copy)]
pub struct Grid {
    first: i64,
    last: i64,
    units: i64,
    decimals: u32,
}

impl Constraints {
    pub fn is_within_bounds(&self, number: f64) -> bool {
        let is_above = |a: f64, b: f64, strictly: bool| if strictly { a > b } else { a >= b };
        self.lower.iter().all(|bound| is_above(number, bound.value, bound.is_exclusive))
            && self.upper.iter().all(|bound| is_above(bound.value, number, bound.is_exclusive))
    }

    /// Returns the numbers to draw from, or `None` if no number of up to 15 digits fits.
    pub fn grid(&self) -> Option<Grid> {
        if !self.multiple_of.is_empty() {
            let (units, decimals) = common_multiple(&self.multiple_of)?;
            return self.with_step(units, decimals);
        }
        // Two decimals, or as many more as a narrow range needs to have some variety.
        let grids = || (2..=MOST_DECIMALS).filter_map(|decimals| self.with_step(1, decimals));
        (grids().find(|grid| grid.last - grid.first >= 10))
            .or_else(|| grids().next())
            .or_else(|| self.with_step(1, 0))
    }

    fn with_step(&self, units: i64, decimals: u32) -> Option<Grid> {
        let scale = 10f64.powi(decimals as i32);
        let step = units as f64 / scale;
        let span = SPAN.max(10.0 * step);
        let lower = self.lower.iter().map(|bound| bound.value).reduce(f64::max);
        let upper = self.upper.iter().map(|bound| bound.value).reduce(f64::min);
        let (least, most) = match (lower, upper) {
            (Some(least), most) => (least, most.unwrap_or(least + span)),
            (None, Some(most)) if most <= step.max(1.0) => (most - span, most),
            (None, most) => (1.0, most.unwrap_or(span)),
        };
        let limit = (EXACT / units as f64).floor() - 2.0;
        let [first, last] =
            [least, most].map(|end| (end / step).clamp(-limit, limit).round() as i64);
        // The division may be off by one either way, so the ends are tried.
        let fits = |k: &i64| {
            let number = (k * units) as f64 / scale;
            (least..=most).contains(&number) && self.is_within_bounds(number)
        };
        let first = (first - 1..=first + 2).find(fits)?;
        let last = (last - 2..=last + 1).rfind(fits)?;
        Some(Grid { first, last, units, decimals })
    }
}

/// The least common multiple of decimal numbers, as its digits and how many are after the point.
fn common_multiple(steps: &[f64]) -> Option<(i64, u32)> {
    let mut multiple = 1i128;
    let mut decimals = MOST_DECIMALS;
    for step in steps {
        let text = step.to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let zeros = MOST_DECIMALS.checked_sub(fraction.len() as u32)?;
        let digits = [whole, fraction].concat().parse::<i128>().ok().filter(|d| *d > 0)?;
        let units = digits.checked_mul(10i128.pow(zeros))?;
        let mut divisor = multiple;
        let mut rest = units;
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        multiple = (multiple / divisor).checked_mul(units)?;
    }
    while decimals > 0 && multiple % 10 == 0 {
        (multiple, decimals) = (multiple / 10, decimals - 1);
    }
    Some((i64::try_from(multiple).ok().filter(|units| (*units as f64) < EXACT / 4.0)?, decimals))
}

impl Grid {
    pub fn tree(self) -> Json {
        let Self { first, last, units, decimals } = self;
        let times = if units == 1 { String::new() } else { format!("{units} * ") };
        let over =
            if decimals == 0 { String::new() } else { format!(" / {}", 10i64.pow(decimals)) };
        expression(format!("{times}int({first}, {last}){over}"))
    }

    /// Splits the grid into `parts` grids that share no number. Returns `None` if it has too few
    /// numbers.
    pub fn split(self, parts: u64) -> Option<impl Iterator<Item = Self>> {
        let parts = i64::try_from(parts).ok()?;
        let width = (self.last - self.first + 1).checked_div(parts).filter(|width| *width > 0)?;
        let firsts = (0..parts).map(move |part| self.first + part * width);
        Some(firsts.map(move |first| Self { first, last: first + width - 1, ..self }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_has_exactly_the_multiples_between_its_bounds() {
        for (step, low, high, is_exclusive) in [1, 7, 10, 25, 300]
            .into_iter()
            .flat_map(|step| (-40..40).map(move |low| (step, low * 7)))
            .flat_map(|(step, low)| [0, 1, 7, 290].map(|width| (step, low, low + width)))
            .flat_map(|(step, low, high)| [false, true].map(|strict| (step, low, high, strict)))
        {
            let bound =
                |hundredths: i64| vec![Bound { value: hundredths as f64 / 100.0, is_exclusive }];
            let multiple_of = vec![step as f64 / 100.0];
            let grid = Constraints { lower: bound(low), upper: bound(high), multiple_of }.grid();
            let inset = i64::from(is_exclusive);
            let wanted: Vec<_> = (low + inset..=high - inset).filter(|n| n % step == 0).collect();
            let found = grid.into_iter().flat_map(|grid| {
                (grid.first..=grid.last)
                    .map(move |k| k * grid.units * 100 / 10i64.pow(grid.decimals))
            });
            assert_eq!(Vec::from_iter(found), wanted, "{step} {low} {high} {is_exclusive}");
        }
    }
}
