//! Finds an issuer's endpoints, and talks to them. Nothing goes to one in the clear, unless it is on
//! this machine.

use std::time::Duration;

use reqwest::RequestBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::{Host, Url};

use crate::base::failure::{Doing, Failure, Result};
use crate::services::http;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;

pub(crate) struct Discovery {
    issuer: String,
    pub(crate) http: reqwest::Client,
    metadata: OnceCell<Metadata>,
}

#[derive(Deserialize)]
pub(crate) struct Metadata {
    issuer: String,
    pub(super) jwks_uri: Url,
    pub(super) introspection_endpoint: Option<Url>,
    pub(super) userinfo_endpoint: Option<Url>,
    pub(crate) authorization_endpoint: Option<Url>,
    pub(crate) token_endpoint: Option<Url>,
    pub(crate) device_authorization_endpoint: Option<Url>,
}

fn is_protected(url: &Url) -> bool {
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    url.scheme() == "https" || url.scheme() == "http" && is_local
}

impl Discovery {
    /// This blocks.
    pub(crate) fn new(issuer: &str) -> Result<Self> {
        let Some(url) = Url::parse(issuer).ok().filter(is_protected) else {
            return Err(Failure::invalid(
                "the issuer must be an https URL, or an http one on this machine",
            ));
        };
        Ok(Self {
            issuer: issuer.to_owned(),
            http: http::client_for(&url)
                .timeout(TIMEOUT)
                .build()
                .doing("set up TLS")?,
            metadata: OnceCell::new(),
        })
    }

    pub(crate) async fn metadata(&self) -> Result<&Metadata> {
        self.metadata.get_or_try_init(|| self.discover()).await
    }

    async fn discover(&self) -> Result<Metadata> {
        let url = format!(
            "{}/.well-known/openid-configuration",
            self.issuer.trim_end_matches('/')
        );
        let metadata: Metadata = self.ask(self.http.get(url)).await?;
        if metadata.issuer != self.issuer {
            return Err(Failure::unavailable(format!(
                "the issuer calls itself {:?}",
                metadata.issuer
            ))
            .with_fix("the operator must write just that in auth.oidc.issuer"));
        }
        let optional = [
            &metadata.introspection_endpoint,
            &metadata.userinfo_endpoint,
            &metadata.authorization_endpoint,
            &metadata.token_endpoint,
            &metadata.device_authorization_endpoint,
        ];
        if !optional
            .into_iter()
            .flatten()
            .chain([&metadata.jwks_uri])
            .all(is_protected)
        {
            return Err(Failure::unavailable(
                "the issuer names an endpoint that is not https",
            ));
        }
        Ok(metadata)
    }

    /// # Errors
    /// Every failure is `unavailable`, also an answer that is no success.
    pub(super) async fn ask<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let unreachable = |error| {
            Failure::unavailable(format!(
                "the issuer cannot be reached: {}",
                http::cause(error)
            ))
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let body = http::body_up_to(response, MAX_ANSWER_BYTES)
            .await
            .map_err(unreachable)?;
        body.filter(|_| status.is_success())
            .and_then(|body| serde_json::from_slice(&body).ok())
            .ok_or_else(|| {
                Failure::unavailable(format!("the issuer gave no usable answer ({status})"))
            })
    }
}
