//! Scenario files into a checked, indexed plan. Internal to Throng: no stable API.
//!
//! The coordinator loads from disk, and notes all that it read in a [`Recipe`]. Each agent loads
//! from that recipe, and the hashes of the two must agree.
#![doc(hidden)]

mod actions;
mod builder;
pub mod builtin;
mod bundle;
mod cache;
mod chosen_net;
mod columns;
mod connector_options;
mod definitions;
mod diagnostics;
mod document;
mod draft;
mod entries;
mod net_diagram;
mod nets;
mod observers;
mod outputs;
mod rates;
mod recipe;
mod recorded;
mod redirect;
mod replay;
mod scenario;
mod schema;
mod schemas;
mod secrets;
mod speech;
mod stores;
mod survey;
mod thresholds;
mod top_level;
mod transitions;
mod yaml;
pub mod ycsb;

pub use bundle::stays_inside;
pub use cache::FileCache;
pub use chosen_net::ChosenNet;
pub use columns::Columns;
pub use diagnostics::{LoadError, NOWHERE, Sources};
pub use document::Document;
pub use draft::draft;
pub use observers::{Observer, Reading};
pub use outputs::Destination;
pub use recipe::{FileId, Overrides, Recipe, read_text, spare_seed};
pub use recorded::{Recorded, read_time};
pub use scenario::{Extensions, Scenario, Start};
pub use schema::json_schema;
pub use stores::Verify;
pub use thresholds::{Comparison, Counter, Measure, Metric, Statistic, Threshold};
