//! Least squares for a positive quantity whose noise is in proportion to it, with coefficients
//! that cannot be negative.

use super::estimate::t_critical;
use super::{ALPHA, Interval};

/// Rounds of weighting by the fitted values, which unlike the measured ones have no noise.
const ROUNDS: usize = 4;
/// No measurement is taken to be more exact than this share.
const LEAST_NOISE: f64 = 1e-7;

pub(super) struct Fit {
    /// The best fit on each subset of the coefficients, with the others at zero.
    faces: Vec<Face>,
    pub coefficients: Vec<f64>,
    /// The highest sum of squared errors that is within the interval.
    bound: f64,
    /// The half-width of the interval of one measurement, as a share of it.
    pub scatter: f64,
}

struct Face {
    coefficients: Vec<f64>,
    error: f64,
    /// Changes of the coefficients, each of which moves the fitted values by 1, at right angles.
    axes: Vec<Vec<f64>>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(sum: &mut [f64], times: f64, more: &[f64]) {
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += times * more);
}

fn is_allowed(coefficients: &[f64]) -> bool {
    coefficients.iter().all(|one| *one >= 0.0)
}

impl Face {
    /// By the modified Gram-Schmidt process. `free` has a bit for each column.
    fn of(columns: &[Vec<f64>], mut rest: Vec<f64>, free: u32) -> Self {
        let (mut coefficients, mut units, mut axes) =
            (vec![0.0; columns.len()], Vec::<Vec<f64>>::new(), Vec::<Vec<f64>>::new());
        for (at, column) in columns.iter().enumerate().filter(|(at, _)| free >> at & 1 == 1) {
            let (mut unit, mut axis) = (column.clone(), vec![0.0; columns.len()]);
            axis[at] = 1.0;
            for (earlier, its_axis) in units.iter().zip(&axes) {
                let shared = dot(&unit, earlier);
                add(&mut unit, -shared, earlier);
                add(&mut axis, -shared, its_axis);
            }
            let length = dot(&unit, &unit).sqrt();
            unit.iter_mut().chain(&mut axis).for_each(|part| *part /= length);
            let explained = dot(&rest, &unit);
            add(&mut rest, -explained, &unit);
            add(&mut coefficients, explained, &axis);
            units.push(unit);
            axes.push(axis);
        }
        Self { coefficients, error: dot(&rest, &rest), axes }
    }
}

impl Fit {
    /// Each row has the terms, and the value that their weighted sum should give.
    pub fn of(rows: &[(Vec<f64>, f64)]) -> Option<Self> {
        let (width, mut fit) = (rows.first()?.0.len(), None::<Self>);
        for _ in 0..ROUNDS {
            let scale = |(terms, value): &(Vec<f64>, f64)| {
                fit.as_ref()
                    .map(|fit| dot(terms, &fit.coefficients))
                    .filter(|fitted| *fitted > 0.0)
                    .unwrap_or(*value)
            };
            let columns = Vec::from_iter(
                (0..width).map(|at| Vec::from_iter(rows.iter().map(|row| row.0[at] / scale(row)))),
            );
            let values = Vec::from_iter(rows.iter().map(|row| row.1 / scale(row)));
            let faces = Vec::from_iter(
                (0..1 << width).map(|free| Face::of(&columns, values.clone(), free)),
            );
            let allowed = faces
                .iter()
                .filter(|face| is_allowed(&face.coefficients) && face.error.is_finite());
            let best = allowed.min_by(|a, b| a.error.total_cmp(&b.error))?;
            let df = rows.len() as f64 - width as f64;
            let scatter = t_critical(df, ALPHA) * (best.error / df).sqrt().max(LEAST_NOISE);
            fit = Some(Self {
                coefficients: best.coefficients.clone(),
                bound: best.error + scatter * scatter,
                scatter,
                faces,
            });
        }
        fit
    }

    /// The weighted sum of `terms`, and its least and greatest over all coefficients that fit well enough.
    pub fn sum(&self, terms: &[f64]) -> Interval {
        let value = dot(terms, &self.coefficients);
        let (mut low, mut high) = (value, value);
        for (face, sign) in self.faces.iter().flat_map(|face| [(face, -1.0), (face, 1.0)]) {
            let gains = Vec::from_iter(face.axes.iter().map(|axis| dot(axis, terms)));
            let reach = sign
                * ((self.bound - face.error) / dot(&gains, &gains).max(f64::MIN_POSITIVE)).sqrt();
            let mut extreme = face.coefficients.clone();
            face.axes
                .iter()
                .zip(gains)
                .for_each(|(axis, gain)| add(&mut extreme, reach * gain, axis));
            if face.error <= self.bound && is_allowed(&extreme) {
                (low, high) = (low.min(dot(terms, &extreme)), high.max(dot(terms, &extreme)));
            }
        }
        Interval { value, low, high }
    }
}
