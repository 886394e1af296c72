//! The ways in which a YCSB workload can be wrong.

use crate::SourceError;

#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    #[error("cannot read `{file}`: {cause}")]
    Unreadable { file: String, cause: SourceError },
    #[error("{file}: {cause}")]
    Malformed { file: String, cause: java_properties::PropertiesError },
    #[error("`{file}` has no properties; write one a line, as in `recordcount=1000`")]
    Empty { file: String },
    #[error("{place}: `{name}` is `{value}`; write {wanted}")]
    InvalidProperty { place: String, name: String, value: String, wanted: String },
    #[error("`{name}` is not set; add `-p {name}=...` with {wanted}")]
    MissingProperty { name: String, wanted: String },
    #[error(
        "{file}:{line}: write `BlockSize 100` first, and then a bucket and its count on each line"
    )]
    InvalidHistogram { file: String, line: usize },
    #[error("{0}")]
    InvalidUrl(String),
}
