//! Serves the console's files, which the binary carries compressed.

use std::io::Read;

use axum::extract::Path;
use axum::http::{HeaderMap, HeaderName, Method, Uri, header};
use axum::response::{IntoResponse, Response};
use flate2::read::GzDecoder;

use crate::base::failure::{Doing, Failure, Result};

/// As the build script makes it from `console/`.
struct Console {
    /// It changes with any file, and is in their addresses.
    version: &'static str,
    page: &'static str,
    /// Each path with its gzipped bytes.
    assets: &'static [(&'static str, &'static [u8])],
}

static CONSOLE: Console = include!(concat!(env!("OUT_DIR"), "/console.rs"));

/// Nothing inline, nothing from elsewhere, and no way to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

const PROTECTIONS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, browsers would also leave out the origin that the server checks.
    (header::REFERRER_POLICY, "same-origin"),
    (
        HeaderName::from_static("cross-origin-opener-policy"),
        "same-origin",
    ),
];

fn accepts(headers: &HeaderMap, name: HeaderName, wanted: &str) -> bool {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    value.is_some_and(|value| value.contains(wanted))
}

/// Every page has its own address, which only the console knows. A program still gets its 404.
pub(in crate::server) fn is_page_request(method: &Method, uri: &Uri, headers: &HeaderMap) -> bool {
    let is_for_programs = ["/api/", "/.well-known/"]
        .iter()
        .any(|start| uri.path().starts_with(start));
    method == Method::GET && !is_for_programs && accepts(headers, header::ACCEPT, "text/html")
}

pub(in crate::server) fn page() -> Response {
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (PROTECTIONS, headers, CONSOLE.page).into_response()
}

pub(super) async fn asset(
    Path((version, path)): Path<(String, String)>,
    request: HeaderMap,
) -> Result<Response> {
    let found = CONSOLE.assets.iter().find(|(known, _)| *known == path);
    let Some((_, gzipped)) = found.filter(|_| version == CONSOLE.version) else {
        return Err(
            Failure::not_found("the console has no such file").with_fix("load the page again")
        );
    };
    let media_type = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "max-age=31536000, immutable"),
        (header::VARY, "accept-encoding"),
    ];
    if accepts(&request, header::ACCEPT_ENCODING, "gzip") {
        return Ok((
            PROTECTIONS,
            headers,
            [(header::CONTENT_ENCODING, "gzip")],
            *gzipped,
        )
            .into_response());
    }
    let mut plain = Vec::new();
    GzDecoder::new(*gzipped)
        .read_to_end(&mut plain)
        .doing("unpack the file")?;
    Ok((PROTECTIONS, headers, plain).into_response())
}
