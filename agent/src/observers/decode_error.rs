//! Why a message could not be read as a result.

use throng_connectors::TargetError;
use throng_contentmodels::Text;

/// The most schemas that are fetched. Damaged records could name any number of them.
pub const MAX_SCHEMAS: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("it is not a JSON object: {0}")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error("a quote never closes")]
    UnclosedQuote,
    #[error("it has {found} cells between commas, and not {expected}")]
    CellCount { found: usize, expected: usize },
    /// The bytes do not fit their Avro or Protobuf schema.
    #[error("{0}")]
    Encoding(String),
    #[error("it does not begin with a zero and a schema's id")]
    NoSchemaId,
    #[error("the records name over the limit of {MAX_SCHEMAS} schemas")]
    TooManySchemas,
    #[error("its schema {0} is a JSON Schema, which needs the format `json`")]
    JsonSchema(u32),
    #[error("its schema {0} is Avro or Protobuf, and not a JSON Schema")]
    BinarySchema(u32),
    #[error("its key cannot be read: {0}")]
    Key(Box<DecodeError>),
    #[error(transparent)]
    Registry(#[from] TargetError),
    #[error("it has no field `{0}`")]
    MissingField(Text),
    #[error("its `{field}` is {value}, which is not {wanted}")]
    WrongType { field: Text, value: String, wanted: &'static str },
    #[error("its message has no key, and the observer names no `key` field")]
    NoKey,
    #[error("`where` fails on it: {0}; `has` and `get` allow for a field that may be absent")]
    Filter(String),
}

impl DecodeError {
    pub fn encoding(cause: impl ToString) -> Self {
        Self::Encoding(cause.to_string())
    }
}
