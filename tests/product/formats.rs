//! Drafts, spellings and encodings give the values that they stand for.
