//! Times as people's tables spell them.

mod clock;
mod column_name;
mod days;
mod spelling;

pub use self::clock::{Clock, Survey};
pub use self::column_name::split_unit;
pub use self::days::Yearless;
pub use self::spelling::{Spelled, by_pattern, read};
