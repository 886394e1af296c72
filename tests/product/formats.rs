//! Drafts, spellings and encodings give the values that they stand for.

mod credentials;
mod drafts;
mod encodings;
mod remote_annotations;
mod spellings;
