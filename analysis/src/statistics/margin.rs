//! The size of difference that matters.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Margin {
    /// A share of a mean.
    Share(f64),
    /// An amount in the unit of the measurements, which also works around a mean of 0.
    Absolute(f64),
}

/// The difference that matters where the user names none.
pub const USUAL_MARGIN: Margin = Margin::Share(0.05);

impl Margin {
    /// The share, or the amount.
    pub(super) fn size(self) -> f64 {
        match self {
            Self::Share(size) | Self::Absolute(size) => size,
        }
    }

    pub(super) fn is_absolute(self) -> bool {
        matches!(self, Self::Absolute(_))
    }

    /// What [`Self::size`] is multiplied by to give an amount around this mean.
    pub(super) fn scale(self, mean: f64) -> f64 {
        if self.is_absolute() { 1.0 } else { mean.abs() }
    }
}

/// The largest magnitude among the values of all groups.
pub(super) fn largest(groups: &[super::Group]) -> f64 {
    groups.iter().flat_map(|(_, values)| values).fold(0.0, |most, value| value.abs().max(most))
}
