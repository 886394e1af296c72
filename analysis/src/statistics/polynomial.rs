//! Lagrange's polynomial through points, and Richardson's extrapolation of a slope.

/// The weight of each point's value in the polynomial's value at `x`.
pub(super) fn weights(loads: &[f64], x: f64) -> impl Iterator<Item = f64> {
    loads.iter().map(move |own| {
        loads
            .iter()
            .filter(|other| *other != own)
            .map(|other| (x - other) / (own - other))
            .product()
    })
}

/// The first row has central differences at `step`, its half and its quarter. Each further row
/// cancels the leading error of the one before, so the last number is the best.
pub(super) fn richardson(f: impl Fn(f64) -> f64, x: f64, step: f64) -> Vec<Vec<f64>> {
    let mut table =
        vec![Vec::from([step, step / 2.0, step / 4.0].map(|h| (f(x + h) - f(x - h)) / (2.0 * h)))];
    for gain in [4.0, 16.0] {
        let pairs = table[table.len() - 1].windows(2);
        table.push(pairs.map(|pair| (gain * pair[1] - pair[0]) / (gain - 1.0)).collect());
    }
    table
}
