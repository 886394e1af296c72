//! `throng score`

mod flags;
mod labels;
mod output;
mod sql;

pub use self::flags::Score;
use crate::error::CommandError;

impl Score {
    pub fn execute(self) -> Result<(), CommandError> {
        let filter = self.filter.as_deref().map(throng_scenario::Filter::from_flag).transpose()?;
        match (&self.sql, &self.labels, self.within) {
            (Some(path), ..) => sql::score(&self, path, filter.as_ref()),
            (None, Some(path), Some(within)) => labels::score(&self, path, within, filter.as_ref()),
            _ => unreachable!("the flags require `--sql`, or `--labels` with `--within`"),
        }
    }
}
