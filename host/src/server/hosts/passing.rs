//! Passes an HTTP request on to the host that has what it is about: a workspace, an MCP session or
//! a running call. A voucher takes the place of its caller's credentials.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, header};
use axum::response::Response;
use futures::stream;

use crate::base::failure::Result;
use crate::rules::policy::Authority;
use crate::server::App;
use crate::services::hosts::{Hosts, VOUCHER_HEADER, Vouched};
use crate::services::store::Host;

/// They are about one connection, or about what this host has checked already.
const KEPT_HERE: [HeaderName; 7] = [
    header::AUTHORIZATION,
    header::CONNECTION,
    header::COOKIE,
    header::EXPECT,
    header::HOST,
    header::ORIGIN,
    header::TRANSFER_ENCODING,
];

/// The hosts that a request may be passed on to. None if this one is alone, or if another has
/// passed the request on already.
pub(in crate::server) fn hosts_for<'a>(
    app: &'a App,
    headers: &HeaderMap,
) -> Option<&'a Arc<Hosts>> {
    app.services
        .hosts
        .as_ref()
        .filter(|_| !headers.contains_key(VOUCHER_HEADER))
}

pub(in crate::server) async fn pass_on(
    hosts: &Arc<Hosts>,
    host: Arc<Host>,
    authority: Authority,
    request: Request,
) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let vouched = Vouched::Caller(authority.into());
    let passed = hosts
        .request(&host, parts.method, parts.uri.path(), vouched)
        .await?
        .headers(without_own(parts.headers))
        .body(reqwest::Body::wrap_stream(body.into_data_stream()));
    let answer = hosts.send(&host, passed).await?;

    let status = answer.status();
    let headers = without_own(answer.headers().clone());
    let chunks = stream::try_unfold(
        (hosts.clone(), host, answer),
        async |(hosts, host, mut answer)| {
            let chunk = hosts.reading(&host, answer.chunk()).await?;
            Result::<_>::Ok(chunk.map(|chunk| (chunk, (hosts, host, answer))))
        },
    );
    let mut response = Response::new(Body::from_stream(chunks));
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    Ok(response)
}

fn without_own(mut headers: HeaderMap) -> HeaderMap {
    for name in KEPT_HERE {
        headers.remove(name);
    }
    headers
}
