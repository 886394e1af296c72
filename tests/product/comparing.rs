//! `throng compare` as a gate: worse, no worse, or cannot tell.
