//! Who is calling. Each extractor refuses the request before its body is read.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::{ConnectInfo, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::App;
use crate::contract::call::Caller;
use crate::failure::Failure;
use crate::policy::Principal;

/// The operator's token or a limited one.
pub(super) struct Bearer(pub(super) Principal);

pub(super) struct Operator;

/// The OpenCode that this server runs now.
pub(super) struct ManagedOpenCode;

fn bearer_token(parts: &Parts) -> &str {
    let credentials = parts
        .headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |(_, token)| token.trim())
}

fn unauthorized() -> Response {
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        Json(json!({"error": "Unauthorized", "code": "denied"})),
    )
        .into_response()
}

impl FromRequestParts<Arc<App>> for Bearer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        if app.operator_token.matches(bearer_token(parts)) {
            return Ok(Self(Principal::new(Caller::Operator)));
        }
        let catalog = app.registry.catalog();
        let token = catalog
            .token(bearer_token(parts))
            .ok_or_else(unauthorized)?;
        Ok(Self(Principal {
            projects: token.projects.clone(),
            actions: token.actions.clone(),
            ..Principal::new(Caller::Client(token.name.clone()))
        }))
    }
}

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let Bearer(principal) = Bearer::from_request_parts(parts, app).await?;
        if !principal.is_operator() {
            return Err(
                Failure::denied("this route takes only the operator's token").into_response(),
            );
        }
        Ok(Self)
    }
}

impl FromRequestParts<Arc<App>> for ManagedOpenCode {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let is_local = parts
            .extensions
            .get::<ConnectInfo<SocketAddr>>()
            .is_some_and(|peer| peer.ip().to_canonical().is_loopback());
        if is_local && app.supervisor.is_tool_token(bearer_token(parts)) {
            Ok(Self)
        } else {
            Err(unauthorized())
        }
    }
}

/// Browsers send `Origin`. The `Host` header is no guide to what is ours, since DNS rebinding
/// sets both.
pub(super) async fn refuse_foreign_origin(
    State(port): State<u16>,
    request: Request,
    next: Next,
) -> Response {
    if let Some(origin) = request.headers().get(header::ORIGIN)
        && !is_own_origin(origin, port)
    {
        return Failure::denied("requests from web pages are refused; send no Origin header")
            .into_response();
    }
    next.run(request).await
}

fn is_own_origin(origin: &HeaderValue, port: u16) -> bool {
    ["127.0.0.1", "localhost", "[::1]"]
        .iter()
        .any(|host| *origin == format!("http://{host}:{port}"))
}
