//! Times as people's tables spell them.

mod clock;
mod spelling;

pub use self::clock::{Clock, Survey};
pub use self::spelling::{Spelled, read};
