//! Values, expressions, decision trees and pools. Internal to Throng: no stable API.
//!
//! A tree is compiled once from [`Syntax`] by a [`Compiler`], which turns names into slots and
//! folds what is constant. It is then drawn any number of times against a [`Context`], as a
//! [`Value`] or straight into an output buffer.
#![doc(hidden)]

mod bag;
mod compiler;
mod context;
pub mod encode;
mod expression;
mod fault;
mod field_path;
mod functions;
mod grammar;
mod inputs;
mod journal;
pub mod limits;
pub mod ngram;
mod nodes;
mod outcomes;
mod pool;
mod problem;
mod random;
mod settings;
mod shape;
mod span;
mod spike;
mod syntax;
pub mod table;
mod tree;
mod types;
pub mod units;
mod value;
mod weights;

pub use bag::Bag;
pub use compiler::{Compiler, Export, Frame, NodeKind, RemoteTree};
pub use context::{Context, Memory, Note, Pushed, Workspace};
pub use expression::Equality;
pub use expression::operators::Operator;
pub use expression::parse::{Expr, Kind as ExprKind, expression as parse_expression};
pub use fault::{Fault, Need, Site};
pub use field_path::FieldPath;
pub use inputs::{Input, Inputs};
pub use journal::Journal;
pub use nodes::NODE_KINDS;
pub use outcomes::{is_recording, recordings_in};
pub use pool::{AgentPools, Pool, PoolOrder, PoolScope, PoolSpec};
pub use problem::Problem;
pub use random::{Random, Seed};
pub use shape::{Fields, Key, Takes};
pub use smol_str::SmolStr as Text;
pub use span::Span;
pub use spike::Spike;
pub use syntax::{Form, Syntax};
pub use tree::{Effects, Node, Outcome, Reads, Tree, Writer};
pub use types::Type;
pub use units::Nanos;
pub use value::Value;
pub use weights::{AliasTable, Lottery};
