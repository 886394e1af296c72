//! How many requests of each named operation ended in each way, such as `read` with `not_found`.

use std::borrow::Cow;

type Name = Cow<'static, str>;

/// An output has only a few pairs of names, so a list is faster than a map.
#[derive(Clone, Debug, Default)]
pub struct Outcomes(Vec<(Name, Name, u64)>);

impl Outcomes {
    #[inline]
    pub fn add(&mut self, operation: impl Into<Name>, outcome: impl Into<Name>, count: u64) {
        let (operation, outcome) = (operation.into(), outcome.into());
        match self.0.iter_mut().find(|known| known.0 == operation && known.1 == outcome) {
            Some(known) => known.2 += count,
            None => self.0.push((operation, outcome, count)),
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        for (operation, outcome, count) in &other.0 {
            self.add(operation.clone(), outcome.clone(), *count);
        }
    }

    pub fn count(&self, operation: &str, outcome: &str) -> u64 {
        self.iter().find(|one| (one.0, one.1) == (operation, outcome)).map_or(0, |one| one.2)
    }

    /// Each operation, outcome and count, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, u64)> {
        let mut all = Vec::from_iter(self.0.iter().map(|one| (&*one.0, &*one.1, one.2)));
        all.sort_unstable();
        all.into_iter()
    }
}
