//! Who is calling. Each extractor refuses the request before its body is read.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::extract::{ConnectInfo, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::App;
use crate::base::failure::{Failure, Result, blocking};
use crate::base::secret::Secret;
use crate::rules::home::Home;
use crate::rules::policy::Authority;

/// The operator's token or a limited one.
pub(super) struct Bearer(pub(super) Authority);

pub(super) struct Operator;

/// The OpenCode that this server runs now.
pub(super) struct ManagedOpenCode;

/// The home's file `token`, as it was last read.
pub(super) struct OperatorToken {
    home: Home,
    secret: ArcSwap<Secret>,
}

impl OperatorToken {
    pub(super) fn load(home: &Home) -> Result<Self> {
        Ok(Self {
            home: home.clone(),
            secret: ArcSwap::from_pointee(home.token()?),
        })
    }

    /// Takes up a rotation. While the file is missing, the last token stays.
    pub(super) async fn reload(&self) {
        let home = self.home.clone();
        if let Ok(Some(secret)) = blocking(move || Ok(home.read_token())).await {
            self.secret.store(Arc::new(secret));
        }
    }

    fn matches(&self, presented: &str) -> bool {
        self.secret.load().matches(presented)
    }
}

fn bearer_token(parts: &Parts) -> &str {
    let credentials = parts
        .headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |(_, token)| token.trim())
}

fn peer(parts: &Parts) -> Option<IpAddr> {
    let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>()?;
    Some(peer.ip().to_canonical())
}

/// Only whoever holds an expired token is told why.
fn refuse(app: &App, parts: &Parts, expired: Option<Failure>) -> Response {
    let cause = match &expired {
        Some(expired) => expired.cause.as_str(),
        None if bearer_token(parts).is_empty() => "no token was given",
        None => "the token is unknown",
    };
    app.services
        .audit
        .record_refusal(peer(parts), parts.uri.path(), cause);
    let failure = expired.unwrap_or_else(|| Failure::denied("Unauthorized"));
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        failure,
    )
        .into_response()
}

impl FromRequestParts<Arc<App>> for Bearer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let presented = bearer_token(parts);
        if !app.operator_token.matches(presented) {
            if let Some(token) = app.services.tokens.find(presented) {
                return token
                    .into_authority()
                    .map(Self)
                    .map_err(|expired| refuse(app, parts, Some(expired)));
            }
            // It may have been rotated just now.
            app.operator_token.reload().await;
        }
        if !app.operator_token.matches(presented) {
            return Err(refuse(app, parts, None));
        }
        Ok(Self(Authority::of_operator()))
    }
}

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let Bearer(authority) = Bearer::from_request_parts(parts, app).await?;
        if !authority.is_operator() {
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
        let is_local = peer(parts).is_some_and(|peer| peer.is_loopback());
        if is_local && app.supervisor.is_tool_token(bearer_token(parts)) {
            Ok(Self)
        } else {
            Err(refuse(app, parts, None))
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
