//! The bearer token that a server asks of its callers.

use axum::http::{HeaderMap, header};

/// Holds a hash of the header that must be shown, since hashes compare in constant time.
#[derive(Clone, Copy)]
pub struct Gate(Option<blake3::Hash>);

impl Gate {
    /// With no token, it admits every caller.
    pub fn new(token: Option<&str>) -> Self {
        Self(token.map(|token| blake3::hash(format!("Bearer {token}").as_bytes())))
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let shown = headers.get(header::AUTHORIZATION).map(|shown| blake3::hash(shown.as_bytes()));
        self.0.is_none() || shown == self.0
    }
}
