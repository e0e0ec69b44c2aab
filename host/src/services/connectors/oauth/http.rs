//! The only way out for OAuth's requests. It follows no redirect, and sends nothing in the clear.

use std::time::Duration;

use axum::http::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{Method, Request, Response, StatusCode};
use parking_lot::Mutex;
use rmcp::transport::auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};
use serde::Deserialize;
use url::Url;

use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::rules::connector::without_query;
use crate::services::http::{body_up_to, client_for, is_loopback};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BODY_BYTES: usize = 1 << 20;

/// Whether a credential of the connector at `connector` may be sent to `endpoint`.
pub(crate) fn check_endpoint(endpoint: &Url, connector: &Url) -> Result<()> {
    if is_loopback(endpoint) && !is_loopback(connector) {
        return Err(Failure::invalid(
            "it names an address of this machine for its sign-in",
        ));
    }
    let is_local = endpoint.scheme() == "http" && is_loopback(endpoint);
    if endpoint.scheme() != "https" && !is_local {
        return Err(Failure::invalid(
            "a credential is sent only over https, or to this machine",
        ));
    }
    Ok(())
}

pub(super) struct Client {
    connector: Url,
    /// rmcp checks the protected resource's metadata, and does not say what it has found there.
    resource: Mutex<Option<String>>,
}

#[derive(Deserialize)]
struct ProtectedResource {
    resource: String,
}

impl Client {
    pub(super) fn new(connector: &Url) -> Self {
        Self {
            connector: connector.clone(),
            resource: Mutex::default(),
        }
    }

    /// What rmcp sends as `resource` once discovery has succeeded.
    pub(super) fn resource(&self) -> String {
        let discovered = self.resource.lock().clone();
        discovered.unwrap_or_else(|| without_query(&self.connector).into())
    }

    /// How the connector answers a request without a token. That names its metadata and scopes.
    pub(super) async fn challenge(&self) -> Result<Option<String>> {
        let ping = Request::post(self.connector.as_str())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
            .body(r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#);
        let ping = ping
            .doing("make a request")?
            .try_into()
            .doing("make a request")?;
        let answer = self.send(ping).await?;
        let header = answer.headers().get(WWW_AUTHENTICATE);
        Ok(header
            .and_then(|header| header.to_str().ok())
            .map(str::to_owned))
    }

    async fn send(&self, request: reqwest::Request) -> Result<Response<Vec<u8>>> {
        check_endpoint(request.url(), &self.connector)?;
        let is_discovery = request.method() == Method::GET;
        let builder = client_for(request.url()).timeout(TIMEOUT);
        let client = blocking(|| builder.build().doing("make an HTTP client")).await?;
        let unreachable = |_| Failure::unavailable("an address of its sign-in cannot be reached");
        let response = client.execute(request).await.map_err(unreachable)?;

        let mut answer = Response::new(Vec::new());
        if response.status().is_redirection() {
            if !is_discovery {
                return Err(Failure::failed(
                    "its sign-in has answered with a redirect, which is not followed",
                ));
            }
            // Discovery then goes on with its next address.
            *answer.status_mut() = StatusCode::NOT_FOUND;
            return Ok(answer);
        }
        *answer.status_mut() = response.status();
        *answer.headers_mut() = response.headers().clone();
        let body = body_up_to(response, MAX_BODY_BYTES)
            .await
            .map_err(unreachable)?;
        *answer.body_mut() =
            body.ok_or_else(|| Failure::failed("an answer of its sign-in has more than 1 MiB"))?;
        if is_discovery && answer.status().is_success() {
            self.note_resource(answer.body());
        }
        Ok(answer)
    }

    fn note_resource(&self, document: &[u8]) {
        if let Ok(ProtectedResource { resource }) = serde_json::from_slice(document) {
            *self.resource.lock() = Some(resource);
        }
    }
}

impl OAuthHttpClient for Client {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move { Ok(self.send(request.request.try_into()?).await?) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_goes_only_over_https_or_between_local_addresses() {
        let allows = |endpoint: &str, connector: &str| {
            check_endpoint(&endpoint.parse().unwrap(), &connector.parse().unwrap()).is_ok()
        };
        let remote = "https://example.com/mcp";
        let local = "http://127.0.0.1:8000/mcp";
        assert!(allows("https://id.example.com/token", remote));
        assert!(allows("https://id.example.com/token", local));
        assert!(allows("http://localhost:9000/token", local));
        assert!(!allows("http://id.example.com/token", remote));
        assert!(!allows("https://127.0.0.1/token", remote));
        assert!(!allows("file:///etc/passwd", local));
    }
}
