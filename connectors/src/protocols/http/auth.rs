//! Checks the bearer token that a server requires of its callers.

use axum::http::{HeaderMap, header};

/// Holds a hash of the required `Authorization` header, because hashes compare in constant time.
#[derive(Clone, Copy)]
pub struct BearerAuth(Option<blake3::Hash>);

impl BearerAuth {
    /// With no token, every caller is admitted.
    pub fn new(token: Option<&str>) -> Self {
        Self(token.map(|token| blake3::hash(format!("Bearer {token}").as_bytes())))
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let shown = headers.get(header::AUTHORIZATION).map(|shown| blake3::hash(shown.as_bytes()));
        self.0.is_none() || shown == self.0
    }
}
