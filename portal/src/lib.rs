//! The portal and the HTML report, which are one page: the report has its data inside it.
//! Internal to Throng: no stable API.
#![doc(hidden)]

mod charts;
mod comparison;
mod document;
mod origin;
mod page;
mod routes;

pub use comparison::{
    CompareError, CompareOptions, Comparison, Difference, compare, stored_latencies,
};
pub use document::{experiment_report, report};
pub use origin::is_own_page;
pub use routes::routes;
