//! A run loses no file and no stored result, of its own or of another run.
