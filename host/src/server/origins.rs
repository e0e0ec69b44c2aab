//! Which web pages may call the server. A request from any other page is refused before it is read.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};

use super::App;
use crate::base::failure::Failure;
use crate::rules::settings::Settings;

const PREFLIGHT: [(HeaderName, &str); 2] = [
    (
        header::ACCESS_CONTROL_ALLOW_METHODS,
        "GET, POST, PUT, DELETE",
    ),
    (header::ACCESS_CONTROL_MAX_AGE, "600"),
];
const EXPOSED_HEADERS: &str = "retry-after, www-authenticate, mcp-session-id";

/// The same routes twice, so that a request from no page does not pay for the check.
#[derive(Clone)]
pub(super) struct Routers {
    for_programs: Router,
    for_pages: Router,
}

impl Routers {
    pub(super) fn checking_origins(router: Router, app: Arc<App>) -> Self {
        let check = middleware::from_fn_with_state(app, check);
        Self {
            for_pages: Router::new().fallback_service(router.clone()).layer(check),
            for_programs: router,
        }
    }

    /// For routes that no page can reach, or that tell it nothing.
    pub(super) fn unchecked(router: Router) -> Self {
        Self {
            for_pages: router.clone(),
            for_programs: router,
        }
    }

    pub(super) fn choose(&self, headers: &HeaderMap) -> &Router {
        if headers.contains_key(header::ORIGIN) {
            return &self.for_pages;
        }
        &self.for_programs
    }
}

/// Browsers send `Origin`. The `Host` header is no guide to what is ours, since DNS rebinding
/// sets both.
async fn check(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let Some(origin) = request.headers().get(header::ORIGIN).cloned() else {
        return next.run(request).await;
    };
    let settings = app.services.settings.current();
    let is_listed = settings
        .allowed_origins
        .iter()
        .any(|allowed| origin == allowed.0);
    if !is_listed && is_own(&app, &settings, &origin) {
        return next.run(request).await;
    }
    if !is_listed {
        return Failure::denied("requests from web pages are refused; send no Origin header")
            .with_fix(
                "or have the operator list this one in allowedOrigins, or set publicUrl to it",
            )
            .into_response();
    }

    let mut response = if request.method() == Method::OPTIONS {
        preflight(&request)
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static(EXPOSED_HEADERS),
    );
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    response
}

/// Whether the page is this server's, by its public URL, its bound address or a name of loopback.
fn is_own(app: &App, settings: &Settings, origin: &HeaderValue) -> bool {
    let scheme = app.scheme();
    let port = app.address.port();
    let mut own = vec![format!("{scheme}://{}", app.address)];
    for host in ["127.0.0.1", "localhost", "[::1]"] {
        own.push(format!("{scheme}://{host}:{port}"));
    }
    if let Some(url) = &settings.public_url {
        own.push(url.origin().ascii_serialization());
    }
    own.iter().any(|own| origin.as_bytes() == own.as_bytes())
}

/// A listed page may send any header. It is never allowed the console's cookie.
fn preflight(request: &Request) -> Response {
    let asked = request
        .headers()
        .get(header::ACCESS_CONTROL_REQUEST_HEADERS)
        .cloned();
    let allowed = asked.map(|names| [(header::ACCESS_CONTROL_ALLOW_HEADERS, names)]);
    (StatusCode::NO_CONTENT, PREFLIGHT, allowed, ()).into_response()
}
