//! HTTP clients, and the addresses that no component or page may reach.

mod outbound;
mod own_ports;

use reqwest::redirect::Policy;
use url::{Host, Url};

pub(crate) use self::outbound::{
    HOST_SET_HEADERS, Outbound, Redirects, Rules, check_scheme, parse_url,
};
pub(crate) use self::own_ports::{OwnPorts, resolve};

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, and builds in a fraction of aws-lc's time"
)]
pub(crate) fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// A client for talking to `url`. It follows no redirect, and loopback traffic ignores proxy
/// variables. Building one for https blocks, since it reads the system's certificates.
pub(crate) fn client_for(url: &Url) -> reqwest::ClientBuilder {
    _ = crypto().install_default();
    let mut builder = reqwest::Client::builder()
        .redirect(Policy::none())
        .user_agent(concat!("chamberlain/", env!("CARGO_PKG_VERSION")));
    if url.scheme() == "http" {
        // Loading the system's certificates takes longer than a whole CLI call.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) {
        builder.no_proxy()
    } else {
        builder
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// The innermost cause of a failed request. Unlike the error itself, it names no URL.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    chain.last().map(ToString::to_string).unwrap_or_default()
}

/// The body, or none if it has more than `max_bytes`.
pub(crate) async fn body_up_to(
    mut response: reqwest::Response,
    max_bytes: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}
