//! Which requests a coordinator lets in, and how it refuses the others.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use throng_connectors::BearerAuth;

fn is_grpc(request: &Request) -> bool {
    let kind = request.headers().get(header::CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

pub(crate) async fn unknown(request: Request) -> Response {
    if is_grpc(&request) {
        tonic::Status::unimplemented("").into_http()
    } else {
        StatusCode::NOT_FOUND.into_response()
    }
}

/// Runs before any of a request's body is read.
pub(crate) async fn admit(
    State(auth): State<BearerAuth>,
    request: Request,
    next: Next,
) -> Response {
    // With no token, a web page could otherwise reach the loopback through its visitor's browser.
    if request.headers().contains_key(header::ORIGIN) && !throng_portal::is_own_page(&request) {
        return (StatusCode::FORBIDDEN, "requests from web pages are refused\n").into_response();
    }
    if auth.admits(request.headers()) {
        return next.run(request).await;
    }
    // The portal's page holds no data, and is what asks a browser's user for the token.
    let accepted = request.headers().get(header::ACCEPT).map(|kinds| kinds.as_bytes());
    if request.uri().path() == "/" && accepted.is_some_and(|kinds| kinds.starts_with(b"text/html"))
    {
        return (
            StatusCode::UNAUTHORIZED,
            [(header::WWW_AUTHENTICATE, "Bearer")],
            next.run(request).await,
        )
            .into_response();
    }
    tracing::warn!(
        path = request.uri().path(),
        "refused a request whose token is wrong or missing"
    );
    let refusal = "the token is wrong or missing; set THRONG_TOKEN, or pass `--token-file`";
    if is_grpc(&request) {
        return tonic::Status::unauthenticated(refusal).into_http();
    }
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}
