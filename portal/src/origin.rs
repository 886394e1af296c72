//! Keeps other sites' pages away from the portal.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

/// The host and port that the request was sent to.
fn authority(request: &Request) -> &str {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    host.or(request.uri().authority().map(|authority| authority.as_str())).unwrap_or_default()
}

/// Whether a request that a page made is the portal's own.
pub fn is_own_page(request: &Request) -> bool {
    let origin = request
        .headers()
        .get(header::ORIGIN)
        .and_then(|origin| origin.to_str().ok()?.split_once("://"));
    request.uri().path().starts_with("/api/")
        && origin.is_some_and(|(_, origin)| origin == authority(request))
}

/// Guards against DNS rebinding. Without a token, another site could point its own name at this
/// address and so count as the same origin.
pub async fn guard(State(has_token): State<bool>, request: Request, next: Next) -> Response {
    let host = authority(&request);
    let host = host
        .rsplit_once(':')
        .filter(|(_, port)| !port.ends_with(']'))
        .map_or(host, |(host, _)| host);
    if !(has_token
        || matches!(host, "localhost" | "")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok())
    {
        return (
            StatusCode::FORBIDDEN,
            "with no token, the portal answers only to an address or `localhost`\n",
        )
            .into_response();
    }
    let safe = [
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (safe, next.run(request).await).into_response()
}
